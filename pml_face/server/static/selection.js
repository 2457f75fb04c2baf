// The selection of faces in a list by their checkboxes, and the actions that all such pages share.
import "./app.js";
import { change, page, shownAt } from "./changes.js";
import { on, onKeys } from "./events.js";

const boxes = (root = document) => [...root.querySelectorAll(".faces .tick")];
let last;

/** Return the track ids of all the faces in the page's lists. */
export const listed = () => boxes().map((box) => box.value);
/** Return the track ids of the selected faces. */
export const selected = () => boxes().filter((box) => box.checked).map((box) => box.value);

function tick(ids) {
  for (const box of boxes()) box.checked = ids.includes(box.value);
  show();
}

function show() {
  const [bar, count] = [document.querySelector("#selection"), selected().length];
  if (!bar) return;
  document.querySelector("#whole")?.toggleAttribute("inert", count > 0);
  bar.querySelector("b").textContent = `${count} selected`;
  for (const each of bar.querySelectorAll("[data-needs]")) each.hidden = count > 1 || !document.querySelector(each.dataset.needs);
}

/**
 * Queue a change of the selected faces, and clear the selection. If it fails, they are selected again.
 *
 * `names` are those that it uses, and `asks` is as for `change`.
 */
export function changeSelected(route, bodyFor, { names = [], asks } = {}) {
  const ids = selected();
  if (!ids.length) return;
  change(route, { ...bodyFor(ids), shown: shownAt(null, ...names) }, { asks, ifFailed: () => tick([...ids, ...selected()]) });
  for (const form of document.querySelectorAll("#selection form")) form.reset();
  tick([]);
}

let ticked; // a face may move to another list
page.prepare = () => {
  ticked = selected();
};
page.draw = () => tick(ticked);

on({
  ignore: () => changeSelected("ignore", (ids) => ({ ids }), { asks: true }),
  "name-selected": (_, { person }) => changeSelected("label", (ids) => ({ person, ids, move: true }), { names: [person], asks: true }),
  "select-none": () => tick([]),
  "select-all"(button) {
    const own = boxes(button.closest("section"));
    const wanted = !own.every((box) => box.checked);
    for (const box of own) box.checked = wanted;
    show();
  },
});
// The bar's controls come after all the faces, which is far by Tab.
onKeys({
  Enter: ({ target }) => (target.matches(".faces .tick") && selected().length ? document.querySelector("#selection :is(input, .primary)").focus() : false),
  Escape: () => (document.querySelector("dialog[open], :popover-open") ? false : tick([])),
});

// A click with Shift selects all the faces since the last click.
document.addEventListener("click", ({ target, shiftKey }) => {
  if (!target.matches(".faces .tick")) return;
  const [from, to] = [boxes().indexOf(last), boxes().indexOf(target)].sort((a, b) => a - b);
  if (shiftKey && from >= 0) for (const box of boxes().slice(from, to + 1)) box.checked = target.checked;
  last = target;
  show();
});
addEventListener("pageshow", show);
