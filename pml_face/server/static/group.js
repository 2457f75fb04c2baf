// The page of one unnamed group, which may hold several people. It names, splits or ignores its faces.
import { change, shownAt } from "./changes.js";
import { on } from "./events.js";
import { changeSelected, listed } from "./selection.js";

const home = { ifSaved: () => (document.querySelector(".pager") ? null : "/") };

on({
  "name-all": (form, { person }) => change("label", { person, ids: listed(), shown: shownAt(form, person) }, home),
  "ignore-all": (button) => change("ignore", { ids: listed(), shown: shownAt(button) }, home),
  name: (_, { person, rest }) => changeSelected("label", (ids) => ({ person, ids, besides: rest ? listed().filter((id) => !ids.includes(id)) : [] }), { names: [person] }),
  split: () => changeSelected("split", (ids) => ({ ids })),
  eject: () => changeSelected("split", (ids) => ({ ids, together: false })),
});
