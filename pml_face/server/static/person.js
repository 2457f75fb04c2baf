// The page of one person, which confirms or rejects their faces, and renames or forgets them.
import { api, counted, element, home } from "./api.js";
import { change, enqueue, idsByName, on, shownAt, spelling } from "./app.js";
import { changeSelected } from "./selection.js";

const owner = () => document.querySelector("#owner").dataset.person;

on({
  confirm: () => changeSelected("label", (ids) => ({ person: owner(), ids }), owner()),
  reject: () => changeSelected("label", (ids) => ({ person: owner(), ids, not: true }), owner()),
  portrait: () => changeSelected("portrait", ([track]) => ({ track }), owner()),
  rename(form, { person }) {
    const mergedInto = spelling(person) !== owner() && idsByName().get(spelling(person));
    change("rename", { old: owner(), new: person, shown: shownAt(form, owner(), person) }, { ifSaved: () => mergedInto && `/people/${mergedInto}` });
  },
  forget(form, { tracks }) {
    const also = new FormData(form).getAll("near");
    const erased = [...form.querySelectorAll("[data-erased]")].map((face) => face.dataset.erased);
    const shown = { ...shownAt(form, owner()), erased: [...erased, ...also] };
    change("forget", { person: owner(), tracks: Boolean(tracks), also, shown }, { ifSaved: () => "/" });
  },
  "tick-near"({ form }) {
    const boxes = [...form.querySelectorAll("[name=near]")];
    const wanted = !boxes.every((box) => box.checked);
    for (const box of boxes) box.checked = wanted;
  },
});

/** Show the faces that forgetting would erase, and the near misses that the user may add. */
async function previewErasure(form, withTracks) {
  const holder = form.querySelector("#erasure");
  holder.replaceChildren();
  if (!withTracks) return;
  const { notice, erased, near_misses } = await api("forget", { person: owner(), tracks: true, dry_run: true, shown: shownAt(form, owner()) });
  const face = ({ track }) => element("img", { src: `${home}/api/thumbnails/${track}`, alt: "", loading: "lazy" });
  const going = (each) => Object.assign(face(each), { className: each.confirmed ? "" : "guess" });
  const choice = (each) => element("label", {}, face(each), element("input", { type: "checkbox", name: "near", value: each.track }));
  const row = (text, faces) => [element("p", {}, text), element("div", { className: "erasure" }, ...faces)];
  const [faces, guesses] = [erased.map(going), erased.filter((each) => !each.confirmed).length];
  for (const [at, each] of faces.entries()) each.dataset.erased = erased[at].track;
  holder.append(...row(notice + (guesses ? ` The ${counted(guesses, "face")} that you have not confirmed ${guesses > 1 ? "have" : "has"} a dashed outline.` : ""), faces));
  if (!near_misses.length) return;
  const [text, choices] = row(`${counted(near_misses.length, "similar face")} would stay. Tick those that should go too. `, near_misses.map(choice));
  text.appendChild(element("button", { type: "button" }, "Select all")).dataset.action = "tick-near";
  holder.append(text, choices);
}

document.addEventListener("change", ({ target }) => {
  if (target.name !== "tracks") return;
  const button = target.form.querySelector(".danger");
  button.disabled = true;
  enqueue(() => previewErasure(target.form, target.value).then(() => (button.disabled = false)));
});
document.addEventListener("toggle", ({ target }) => target.open && target.querySelector("[name=person]")?.select(), true);
