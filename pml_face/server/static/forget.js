// The page that forgets a person. Its button always says how many faces will go, and no other does.
import { counted } from "./api.js";
import "./app.js";
import { change, page, shownAt } from "./changes.js";
import { on } from "./events.js";

const form = document.querySelector("#forgetting");
const valuesOf = (selector) => [...form.querySelectorAll(selector)].flatMap((each) => each.value.split(" ")).filter(Boolean);
const going = () => valuesOf(".tick:checked, [name=unseen]");
const chosen = new Map(); // each tick that the user has changed, as a refresh can move its face to another list
const takesFaces = () => form.elements.tracks.value === "yes";

function show() {
  const button = form.querySelector(".danger");
  button.disabled = !form.querySelector("[name=tracks]:checked");
  const speech = Number(form.dataset.lines) ? " and what they say" : "";
  button.lastElementChild.textContent = takesFaces() ? `Forget, and erase ${counted(going().length, "face")}${speech}` : button.disabled ? "Forget" : "Forget the name";
}

on({
  forget() {
    const { person } = form.dataset;
    const faces = takesFaces() ? { also: valuesOf("#near :checked"), besides: valuesOf("section:not(#near) .tick:not(:checked)") } : {};
    const shown = { ...shownAt(form, person), erased: takesFaces() ? going() : [] };
    change("forget", { person, tracks: takesFaces(), ...faces, shown }, { isForGood: true, ifSaved: () => "/" });
  },
});
// Enter on a tick would submit the form.
form.onkeydown = (event) => void (event.key === "Enter" && event.target.matches("input") && event.preventDefault());
form.onchange = ({ target }) => {
  if (target.matches(".tick")) chosen.set(target.value, target.checked);
  show();
};
page.draw = () => {
  for (const box of form.querySelectorAll(".tick")) box.checked = chosen.get(box.value) ?? box.defaultChecked;
  show();
};
addEventListener("pageshow", show);
show();
