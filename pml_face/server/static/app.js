// What every page shares: actions, the notice with its undo, selecting faces, and playing one.
import { api, call, fileName, home } from "./api.js";
import { Player } from "./player.js";

const notice = document.querySelector("#notice");
const dialog = document.querySelector("#moment");
const actions = {};
let hiding, player, undoable;
let queue = Promise.resolve();

/** Pages that draw themselves replace this. */
export const page = {
  async refresh() {
    const fresh = new DOMParser().parseFromString(await (await call(location.href)).text(), "text/html");
    const forms = () => [...document.querySelectorAll(".card form")];
    const [earlier, focused] = [new Map(forms().map((form) => [form.dataset.id, form])), document.activeElement];
    document.querySelector("main").replaceWith(fresh.querySelector("main"));
    document.title = fresh.title;
    // The user may be typing the next name already.
    for (const form of forms()) if (earlier.has(form.dataset.id)) form.replaceWith(earlier.get(form.dataset.id));
    if (focused.isConnected) focused.focus({ preventScroll: true });
  },
};

/** Each handles the button or the form whose `data-action` has its name. */
export const on = (handlers) => Object.assign(actions, handlers);

export function say(text, { changeId = null, isProblem = false, stays = isProblem } = {}) {
  notice.firstChild.textContent = text;
  undoable = changeId;
  notice.lastChild.hidden = !changeId;
  notice.className = isProblem ? "problem" : "";
  notice.hidden = false;
  clearTimeout(hiding);
  if (!stays) hiding = setTimeout(() => (notice.hidden = true), 7000);
}

/** Make a change, and show the page as it is afterwards. */
export async function change(route, body) {
  const done = await api(route, body);
  await page.refresh();
  say(...noticeOf(done, route === "undo" ? "Undid: " : ""));
  return done;
}

export function noticeOf({ summary, renamed_tracks, warnings, id }, prefix = "") {
  const effect = renamed_tracks ? `; ${renamed_tracks} changed name` : "";
  return [[prefix + summary + effect, ...warnings].join(". "), { changeId: id, stays: warnings.length > 0 }];
}

/** Go to another page, which shows the notice. */
export function leaveFor(address, notice) {
  sessionStorage.notice = JSON.stringify(notice);
  location.replace(home + address);
}

export const selected = () => [...document.querySelectorAll(".faces :checked")].map((box) => box.value);

export function showSelection() {
  const bar = document.querySelector("#selection");
  if (!bar) return;
  bar.hidden = !selected().length;
  bar.firstElementChild.textContent = `${selected().length} selected`;
}

/** A click while the page is busy is dropped, or it could answer a question that was never seen. */
export function run(action) {
  return document.body.classList.contains("busy") ? queue : runInTurn(action);
}

export const runInTurn = (action) => (queue = queue.then(() => perform(action)));

async function perform(action) {
  document.body.classList.add("busy");
  notice.hidden = true;
  const waiting = setTimeout(() => say("Working…", { stays: true }), 500);
  try {
    await action();
    if (notice.firstChild.textContent === "Working…") notice.hidden = true;
  } catch (error) {
    say(error.message, { isProblem: true });
  } finally {
    clearTimeout(waiting);
    document.body.classList.remove("busy");
  }
}

async function play(id) {
  const [track] = await api(`tracks?of=${id}`);
  const link = dialog.querySelector("a");
  link.textContent = `Open ${fileName(track.video)}`;
  link.href = `${home}/videos/${track.video_id}#${track.start}`;
  player = await Player.open(dialog.lastElementChild, track.video_id, id);
  dialog.showModal();
  player.seek(track.start, true);
}

dialog.addEventListener("close", () => player?.close());
notice.addEventListener("click", ({ target }) => {
  if (target === notice.lastChild) run(change.bind(null, "undo", { id: undoable }));
  else notice.hidden = true;
});
document.addEventListener("change", showSelection);
document.addEventListener("click", ({ target }) => {
  const button = target.closest("button[data-play], button[data-action]");
  if (target === dialog) dialog.close();
  else if (button?.dataset.play) run(() => play(button.dataset.play));
  else if (button) run(() => actions[button.dataset.action](button));
});
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.action) return;
  event.preventDefault();
  const values = Object.fromEntries(new FormData(form));
  // A form with an id says whom it means, so it can wait its turn.
  (form.dataset.id ? runInTurn : run)(() => actions[form.dataset.action](form, values));
});

// What the page before this one did.
if (sessionStorage.notice) say(...JSON.parse(sessionStorage.notice));
delete sessionStorage.notice;
