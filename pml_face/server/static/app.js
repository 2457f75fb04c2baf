// The code that every page shares: the queue of changes, undo, refresh, notices, and button and key handlers.
import { api, call, home, save } from "./api.js";

const RESTORED = 412; // the status of a change from a page that is older than a restore
const notice = document.querySelector("#notice");
const actions = {};
const waiting = new Set(); // the changes in the queue, as text
let queue = Promise.resolve();
let queued = 0;
let failures = 0; // how often the history has turned out other than the user could expect
let leaving; // where to go once the queue is empty
const own = new Set(); // the ids of the changes that this page has made

/** Hooks for a page's script: to carry elements over into a refreshed page, to draw after a refresh, and to react to undo. */
export const page = {
  carryOver(_fresh) {},
  async draw() {},
  afterUndo() {},
};

/** Register handlers for buttons and forms, by their `data-action`. They run during the event itself. */
export const on = (handlers) => Object.assign(actions, handlers);

const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?…]$/.test(text) ? "" : ".");

/** Show a message in the status bar. */
export function showNotice(text, isProblem = false) {
  notice.textContent = sentence(text);
  notice.className = isProblem ? "problem" : "";
}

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
      if (error.status === RESTORED) leaving = ["/", error.message, true];
      else showNotice(error.message, true);
    })
    .finally(() => {
      if (--queued === 0 && leaving) leaveFor(...leaving);
      else document.body.classList.toggle("busy", queued > 0);
    });
  return queue;
}

/** Return the id of the latest change in the page's history, or 0. */
export const lastChange = () => Number(document.querySelector("#history").dataset.change);

/** Return a map from each person's name to their id, as this page has them. */
export const idsByName = () => new Map([...document.querySelectorAll("#names option")].map((each) => [each.value, each.dataset.id]));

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

/** Queue a POST that changes the archive, and then refresh the page, whether it worked or not. */
export function change(route, body, { ifSaved, ifFailed } = {}) {
  const text = route + JSON.stringify(body);
  if (waiting.has(text)) return queue;
  waiting.add(text);
  async function request() {
    // The user knows of their own changes, also of those that were still being saved.
    const done = await api(route, { ...body, shown: body.shown && { ...body.shown, own: [...own] } });
    if (done.id) own.add(done.id);
    return done;
  }
  return enqueue(async () => {
    try {
      await attempt(request, { ifSaved, ifFailed });
    } finally {
      waiting.delete(text);
    }
  });
}

/**
 * Run a request, refresh the page and show the outcome.
 *
 * `ifSaved` may return the URL of a page that should show the result instead.
 */
async function attempt(request, { ifSaved, ifFailed, prefix = "" }) {
  const slow = setTimeout(() => showNotice("Saving…"), 500);
  let outcome, address;
  try {
    const done = await request();
    address = await ifSaved?.(done);
    outcome = [prefix + done.notice];
  } catch (error) {
    if (error.status === RESTORED) address = "/";
    outcome = [sentence(error.message), true];
    failures++;
    ifFailed?.();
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
    showNotice(`${outcome[0]} This page may be out of date, so load it again.`, true);
  }
}

/**
 * Queue an undo of the change that is last in the history once the queue reaches it.
 *
 * It is skipped if a change that was queued before it fails.
 */
export function undoLast(ifSaved) {
  const expected = failures;
  return enqueue(() => {
    if (failures !== expected) return;
    if (!lastChange()) return showNotice("There is nothing to undo");
    return attempt(() => api("undo", { id: lastChange() }), { ifSaved, prefix: "Undid this: " });
  });
}

/** Fetch this page again, and replace each element that has `data-fresh`. */
export async function refresh() {
  const fresh = new DOMParser().parseFromString(await (await call(location.href)).text(), "text/html");
  const focused = document.activeElement;
  // A name that the user is typing stays, with its form.
  const typing = isTyping({ target: focused }) && focused.value && focused.closest("#page form[data-action]:not(.card *, .question *, .saving)");
  if (typing) fresh.querySelector(`form[data-action=${typing.dataset.action}]`)?.replaceWith(typing);
  page.carryOver(fresh);
  for (const part of fresh.querySelectorAll("[data-fresh]")) document.getElementById(part.id).replaceWith(part);
  document.title = fresh.title;
  document.querySelector("main").inert = false;
  if (focused.isConnected) focused.focus({ preventScroll: true });
  await page.draw();
}

/** Go to another page of the app, and show the notice there. */
export function leaveFor(address, ...outcome) {
  sessionStorage.notice = JSON.stringify(outcome);
  location.replace(home + address);
  document.querySelector("main").inert = true;
}

/** Return a key event's letter or digit. On a layout without Latin letters, go by the key's position. */
export function keyOf(event) {
  const place = event.code.match(/^(?:Key|Digit|Numpad)(\w)$/)?.[1].toLowerCase();
  return /^[a-z]$/i.test(event.key) ? event.key.toLowerCase() : (place ?? event.key);
}

const isTyping = ({ target }) => target.matches("input:not([type=checkbox], [type=radio], [type=range])");

/** Register keyboard shortcuts by key name. They are off while the user is typing. */
export function onKeys(handlers, mayRepeat = () => false) {
  document.addEventListener("keydown", (event) => {
    const key = keyOf(event);
    if (isTyping(event) || event.ctrlKey || event.metaKey || event.altKey || !handlers[key]) return;
    if (event.repeat && !mayRepeat(key)) return;
    if (handlers[key](event) !== false) event.preventDefault();
  });
}

on({
  undo: () => undoLast(page.afterUndo),
  remove: ({ dataset }) => change("remove", { videos: [dataset.video] }),
  download(button) {
    const [{ route, form }, { query }] = [button.dataset, button.closest("[data-query]").dataset];
    showNotice("Making the file…");
    enqueue(() => save(`${route}?form=${form}&${query}`).then(() => showNotice("The file is in your downloads")));
  },
});

document.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("button[data-action]");
  // The second half of a double click would meet whatever has come in the first one's place.
  if (button && detail < 2) actions[button.dataset.action](button);
  for (const open of document.querySelectorAll("details[open]")) if (target.isConnected && !open.contains(target)) open.open = false;
});
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.action) return;
  event.preventDefault();
  form.classList.add("saving");
  actions[form.dataset.action](form, Object.fromEntries(new FormData(form)));
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && isTyping(event)) event.target.blur();
  const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && keyOf(event) === "z";
  if (isUndo && notice && !event.repeat && !(isTyping(event) && event.target.value)) {
    event.preventDefault();
    undoLast(page.afterUndo);
  }
});
addEventListener("beforeunload", (event) => waiting.size && !sessionStorage.notice && event.preventDefault());

// What the page before this one did.
if (sessionStorage.notice && notice) showNotice(...JSON.parse(sessionStorage.notice));
delete sessionStorage.notice;
