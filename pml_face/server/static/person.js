// The page of one person, which confirms or rejects their faces, and renames them.
import { change, idsByName, shownAt, spelling } from "./changes.js";
import { on } from "./events.js";
import { changeSelected } from "./selection.js";

const owner = () => document.querySelector("#owner").dataset.person;
const renaming = document.querySelector("#renaming");
// Only a rejected face can be confirmed as somebody whom the user is not looking at.
const mayOverrule = () => Boolean(document.querySelector("#rejected :checked"));

on({
  confirm: () => changeSelected("label", (ids) => ({ person: owner(), ids }), { names: [owner()], asks: mayOverrule() }),
  reject: () => changeSelected("label", (ids) => ({ person: owner(), ids, not: true }), { names: [owner()] }),
  move: (_, { person }) => changeSelected("label", (ids) => ({ person, ids, move: true }), { names: [person], asks: mayOverrule() }),
  portrait: () => changeSelected("portrait", ([track]) => ({ track }), { names: [owner()] }),
  "start-renaming"() {
    renaming.showModal();
    Object.assign(renaming.querySelector("input"), { value: owner() }).select();
  },
  rename(form, { person }) {
    const mergedInto = spelling(person) !== owner() && idsByName().get(spelling(person));
    renaming.close();
    change("rename", { old: owner(), new: person, shown: shownAt(form, owner(), person) }, { asks: true, ifSaved: () => mergedInto && `/people/${mergedInto}` });
  },
});
