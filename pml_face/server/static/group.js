// The page of one unnamed group, which may hold several people. It names, splits or ignores its faces.
import { change, on, shownAt } from "./app.js";
import { changeSelected, listed } from "./selection.js";

const home = { ifSaved: () => (document.querySelector(".pager") ? null : "/") };

on({
  "name-all": (form, { person }) => change("label", { person, ids: listed(), shown: shownAt(form, person) }, home),
  "ignore-all": (button) => change("ignore", { ids: listed(), shown: shownAt(button) }, home),
  name: (_, { person }) => changeSelected("label", (ids) => ({ person, ids, besides: listed().filter((id) => !ids.includes(id)) }), person),
  split: () => changeSelected("split", (ids) => ({ ids })),
  eject: () => changeSelected("split", (ids) => ({ ids, together: false })),
});
