// The queue of changes, undo and redo, and the refresh of the page after each.
import { api, call, home } from "./api.js";
import { isTyping, keyOf, on } from "./events.js";
import { morph } from "./morph.js";
import { ask, sentence, showNotice } from "./notice.js";

const RESTORED = 412; // the status of a change from a page that is older than a restore
const OWN = `own ${document.body.dataset.lastRestore}`;
const MOST_OWN = 500;
const waiting = new Set(); // the changes in the queue, as text
let queue = Promise.resolve();
let queued = 0;
let failures = 0; // how often the history has turned out other than the user could expect
let leaving; // where to go once the queue is empty

/** The ids of the changes that this tab has made since its last one that cannot be undone. */
const own = () => JSON.parse(sessionStorage[OWN] ?? "[]");
const history = () => document.querySelector("#history")?.dataset ?? {};

/** Hooks for a page's script: to edit a fresh page before it is shown, to draw after that, and to follow undo and redo. */
export const page = {
  prepare(_fresh) {},
  async draw() {},
  undoKey: () => undoOwn(),
  afterUndo(_id) {},
  afterRedo(_id) {},
};

/**
 * Queue an async job, and show any error that it throws.
 *
 * Jobs run in the order in which the user asked for them, and none is dropped.
 */
export function enqueue(job) {
  document.body.classList.toggle("busy", ++queued > 0);
  queue = queue
    .then(job)
    .catch((error) => {
      if (error.status === RESTORED) leaving = ["/", error.message, { isProblem: true }];
      else showNotice(error.message, { isProblem: true });
    })
    .finally(() => {
      if (--queued === 0 && leaving) leaveFor(...leaving);
      else document.body.classList.toggle("busy", queued > 0);
    });
  return queue;
}

/** Return the id of the latest change in the page's history, or 0. */
export const lastChange = () => Number(history().change ?? 0);

/** Return a map from each person's name to their id, as this page has them. */
export const idsByName = () => new Map([...document.querySelectorAll("#names option")].map((each) => [each.value, each.dataset.key]));

/** Return a name with its Unicode and its white space normalised. */
export const spelling = (name) => name.normalize().trim().split(/\s+/).join(" ");

/**
 * Return a request's `shown` field, which says what the user saw when they acted on an element.
 *
 * The server refuses the change if that is out of date.
 */
export function shownAt(origin, ...names) {
  const known = idsByName();
  const people = names.map(spelling).filter((name) => known.has(name));
  const change = Number(origin?.closest("[data-change]")?.dataset.change ?? lastChange());
  return { change, people: Object.fromEntries(people.map((name) => [known.get(name), name])) };
}

/**
 * Queue a POST that changes the archive, and then refresh the page, whether it worked or not.
 *
 * With `asks`, the user is asked before confirmed names are overruled or two people are merged.
 */
export function change(route, body, { asks = false, isForGood = false, ...hooks } = {}) {
  const text = route + JSON.stringify(body);
  if (waiting.has(text)) return queue;
  waiting.add(text);
  async function request(accepted = asks ? [] : null) {
    try {
      // The user knows of their own changes, also of those that were still being saved.
      const done = await api(route, { ...body, shown: body.shown && { ...body.shown, own: own(), accepted } });
      sessionStorage[OWN] = JSON.stringify(isForGood ? [] : [...own(), done.id].filter(Boolean).slice(-MOST_OWN));
      return [done.notice, { undo: done.id }];
    } catch (error) {
      if (!error.effects) throw error;
      if (await ask("Go on?", `${error.effects.map(sentence).join(" ")} You can undo it.`, "Go on")) return request(error.effects);
      throw Object.assign(new Error("Nothing was changed"), { isChoice: true });
    }
  }
  return enqueue(() => attempt(request, hooks).finally(() => waiting.delete(text)));
}

/**
 * Run a request, refresh the page and show the notice that the request returns.
 *
 * `ifSaved` gets the id of the change, and may return the URL of a page that should show the result instead.
 * `ifFailed` gets the reason.
 */
async function attempt(request, { ifSaved, ifFailed }) {
  const slow = setTimeout(() => document.querySelector("dialog[open]") || showNotice("Saving…", { stays: true }), 500);
  let outcome, address;
  try {
    outcome = await request();
    address = ifSaved?.(outcome[1].undo);
  } catch (error) {
    if (error.status === RESTORED) address = "/";
    outcome = [sentence(error.message), { isProblem: !error.isChoice }];
    failures++;
    ifFailed?.(outcome[0]);
  }
  clearTimeout(slow);
  leaving = address && [address, ...outcome];
  try {
    if (!address || queued > 1) await refresh();
    if (!address) showNotice(...outcome);
  } catch (error) {
    if (error.status === undefined) reportError(error);
    if (error.status === 404) leaving ||= [location.pathname.includes("/videos/") ? "/videos" : "/", ...outcome];
    if (error.status === 404) return void failures++;
    document.querySelector("main").inert = true;
    showNotice(`${outcome[0]} This page may be out of date, so load it again.`, { isProblem: true });
  }
}

/** Undo the change with this id and no other. Call it within the queue. */
export function undo(id, ifFailed) {
  const request = async () => [`Undone: ${(await api("undo", { id })).notice}`, { redo: id }];
  return attempt(request, { ifSaved: () => void page.afterUndo(id), ifFailed });
}

function redo(id) {
  const request = async () => [`Redone: ${(await api("redo", { id })).notice}`, { undo: id }];
  return attempt(request, { ifSaved: () => void page.afterRedo(id) });
}

/** Queue an undo of the last change, if this tab made it. It is skipped if a change that was queued before it fails. */
function undoOwn() {
  const expected = failures;
  enqueue(() => {
    if (failures !== expected) return;
    if (own().includes(lastChange())) return undo(lastChange());
    showNotice(lastChange() ? "This tab has nothing to undo. History has the other changes" : "There is nothing to undo");
  });
}

/** Fetch this page again, and bring each element that has `data-fresh` up to date. */
export async function refresh() {
  const fresh = new DOMParser().parseFromString(await (await call(location.href)).text(), "text/html");
  const focused = document.activeElement;
  page.prepare(fresh);
  for (const part of fresh.querySelectorAll("[data-fresh]")) morph(document.getElementById(part.id), part);
  document.title = fresh.title;
  if (focused.isConnected) focused.focus({ preventScroll: true });
  await page.draw();
}

/** Go to another page of the app, and show the notice there. */
export function leaveFor(address, ...outcome) {
  sessionStorage.notice = JSON.stringify(outcome);
  location.replace(home + address);
  document.querySelector("main").inert = true;
}

/** Return a handler that queues a step for the change that its button names, and for that alone. */
const forItsChange = (step) => (button) => {
  const id = Number(button.dataset.id);
  button.blur();
  enqueue(() => step(id));
};
on({ undo: forItsChange(undo), redo: forItsChange(redo) });

document.addEventListener("keydown", (event) => {
  const key = (event.ctrlKey || event.metaKey) && keyOf(event);
  const isOurs = history().change && !event.repeat && !(isTyping(event) && event.target.value) && !document.querySelector("dialog[open]");
  if (!(isOurs && (key === "z" || (key === "y" && event.ctrlKey)))) return;
  event.preventDefault();
  if (key === "z" && !event.shiftKey) page.undoKey();
  else enqueue(() => (Number(history().redo) ? redo(Number(history().redo)) : showNotice("There is nothing to redo")));
});
addEventListener("beforeunload", (event) => waiting.size && !sessionStorage.notice && event.preventDefault());
