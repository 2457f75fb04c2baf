// The selection of faces in a list by their checkboxes, and the actions that all such pages share.
import { change, on, page, shownAt } from "./app.js";
import "./moment_dialog.js";

const boxes = (root = document) => [...root.querySelectorAll(".faces input")];
let last;

/** Return the track ids of all the faces in the page's lists. */
export const listed = () => boxes().map((box) => box.value);
/** Return the track ids of the selected faces. */
export const selected = () => boxes().filter((box) => box.checked).map((box) => box.value);

function tick(ids, root) {
  for (const box of boxes(root)) box.checked = ids.includes(box.value);
}

function show() {
  const [bar, count] = [document.querySelector("#selection"), selected().length];
  bar.hidden = !count;
  for (const whole of document.querySelectorAll("[data-whole]")) whole.inert = count > 0;
  bar.firstElementChild.textContent = `${count} selected`;
  for (const each of bar.querySelectorAll("[data-needs]")) each.hidden = count > 1 || !document.querySelector(each.dataset.needs);
}

/** Queue a change of the selected faces, and clear the selection. If it fails, they are selected again. */
export function changeSelected(route, bodyFor, ...names) {
  const ids = selected();
  if (!ids.length) return;
  change(route, { ...bodyFor(ids), shown: shownAt(null, ...names) }, { ifFailed: () => tick([...ids, ...selected()]) });
  tick([]);
  show();
}

page.carryOver = (fresh) => tick(selected(), fresh);
page.draw = show;

on({
  ignore: () => changeSelected("ignore", (ids) => ({ ids })),
  move: (_, { person }) => changeSelected("label", (ids) => ({ person, ids, move: true }), person),
  "select-all"(button) {
    const own = boxes(button.closest("section"));
    const wanted = !own.every((box) => box.checked);
    for (const box of own) box.checked = wanted;
    show();
  },
});

// A click with Shift selects all the faces since the last click.
document.addEventListener("click", ({ target, shiftKey }) => {
  if (!target.matches(".faces input")) return;
  const [from, to] = [boxes().indexOf(last), boxes().indexOf(target)].sort((a, b) => a - b);
  if (shiftKey && from >= 0) for (const box of boxes().slice(from, to + 1)) box.checked = target.checked;
  last = target;
  show();
});
addEventListener("pageshow", show);
