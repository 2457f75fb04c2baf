// The Search page, which ranks tracks by similarity to an uploaded photo or to a face in the archive.
import { api, element } from "./api.js";
import { enqueue, refresh } from "./app.js";
import "./selection.js";

const TOP = 120;
const [drop, state, choices] = document.querySelectorAll("#drop, #state, #choices");

function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  return form;
}

/** Show the results, and put them in the URL so that Back and a reload show them again. */
async function show(found) {
  const idsOf = (isMatch) => found.filter((each) => each.match === isMatch).map((each) => each.track).join(" ");
  history.replaceState(null, "", found ? `?${new URLSearchParams({ matches: idsOf(true), others: idsOf(false) })}` : "?");
  for (const box of document.querySelectorAll(".faces :checked")) box.checked = false;
  await refresh();
}

async function lookFor(fields, button) {
  for (const each of choices.children) each.setAttribute("aria-pressed", each === button);
  state.textContent = "Searching…";
  let found = null;
  try {
    found = await api("find", formOf({ ...fields, top: TOP }));
  } finally {
    state.textContent = found?.length ? "The nearest come first. Click a face to play it, or tick faces to name them." : "";
    await show(found);
  }
}

/** Find the faces in an uploaded file, and search for the only one or let the user choose. */
async function searchByFile(clip) {
  choices.replaceChildren();
  state.textContent = "";
  await show(null);
  if (clip.size > 1e6 * drop.dataset.limit) throw new Error(`${clip.name} is over ${Number(drop.dataset.limit)} MB. Choose a smaller file.`);
  const faces = await api("faces", formOf({ clip }));
  const looks = faces.map(({ thumbnail, start, x, y }) => {
    const button = element("button", { className: "face", ariaLabel: "Look for this face" }, element("img", { src: thumbnail, alt: "" }));
    const look = () => lookFor({ clip, start, x, y }, button);
    button.onclick = () => enqueue(look);
    choices.append(button);
    return look;
  });
  if (looks.length === 1) return looks[0]();
  state.textContent = faces.length ? "There are several people here. Choose the one to look for." : "No face was found. Try a photo in which it is larger.";
}

const queueSearch = (file) => file && enqueue(() => searchByFile(file));

drop.lastElementChild.onchange = ({ target }) => {
  queueSearch(target.files[0]);
  target.value = "";
};
document.ondragover = (event) => {
  event.preventDefault();
  drop.classList.add("over");
};
document.ondragleave = () => drop.classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  queueSearch(event.dataTransfer.files[0]);
};
document.onpaste = ({ clipboardData }) => void queueSearch(clipboardData.files[0]);

const like = new URLSearchParams(location.search).get("like");
if (like) enqueue(() => lookFor({ like }));
