// The notice at the foot of the page, and the dialog that asks before a change.
import { on } from "./events.js";

const SHOWN_FOR = 15_000; // milliseconds
const [status, notice, asking] = ["#status", "#notice", "#asking"].map((each) => document.querySelector(each));
let fading;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?…]$/.test(text) ? "" : ".");

/**
 * Show a message. `undo` or `redo` is the id of the change that it tells of, and gives it that button.
 *
 * It fades unless it `isProblem` or `stays`.
 */
export function showNotice(text, { isProblem = false, stays = isProblem, ...ids } = {}) {
  notice.textContent = text && sentence(text);
  notice.className = isProblem ? "problem" : "";
  for (const kind of ["undo", "redo"]) {
    const button = status.querySelector(`[data-action=${kind}]`);
    [button.hidden, button.dataset.id] = [!ids[kind], ids[kind] ?? 0];
  }
  clearInterval(fading);
  if (text && !stays) fading = setInterval(() => status.matches(":hover, :focus-within") || showNotice(""), SHOWN_FOR);
}

/** Show a modal dialog, and return a promise of the value of the button that closes it, or "". */
export function choiceIn(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

/** Say what a change will do, and return whether the user goes on with it. */
export async function ask(title, text, verb, isForGood = false) {
  const button = asking.querySelector(".primary");
  [asking.querySelector("h2").textContent, asking.querySelector("p").textContent, button.textContent] = [title, text, verb];
  button.classList.toggle("danger", isForGood);
  return Boolean(await choiceIn(asking));
}

on({ dismiss: () => showNotice(""), "close-dialog": (button) => button.closest("dialog").close() });

// What the page before this one did.
if (sessionStorage.notice) showNotice(...JSON.parse(sessionStorage.notice));
delete sessionStorage.notice;
