// The search by a photo that is chosen, dropped or pasted on any page.
import { api, element, home } from "./api.js";
import { enqueue } from "./changes.js";
import { on } from "./events.js";
import { choiceIn, showNotice } from "./notice.js";

const [input, choosing] = document.querySelectorAll("#photo, #choosing");
let latest; // of several files in quick succession, only the last is searched for

function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  return form;
}

/** Return the face that the user chooses among several, or nothing. */
async function choose(faces) {
  const choice = ({ thumbnail }, value) => element("button", { className: "face", value, ariaLabel: `Look for face ${value + 1}` }, element("img", { src: thumbnail, alt: "" }));
  choosing.querySelector(".faces").replaceChildren(...faces.map(choice));
  showNotice("");
  return faces[await choiceIn(choosing)];
}

async function searchFor(clip) {
  if (clip.size > 1e6 * input.dataset.limit) throw new Error(`${clip.name} is over ${Number(input.dataset.limit)} MB. Choose a smaller file.`);
  showNotice("Searching…", { stays: true });
  const faces = await api("faces", formOf({ clip }));
  if (!faces.length) throw new Error("No face was found. Try a photo in which it is larger.");
  const face = clip === latest && (faces[1] ? await choose(faces) : faces[0]);
  if (!face) return;
  const { id } = await api("searches", formOf({ clip, start: face.start, x: face.x, y: face.y }));
  showNotice("");
  if (clip === latest) location.assign(`${home}/search?found=${id}`);
}

function take(file) {
  latest = file ?? latest;
  if (file) enqueue(() => searchFor(file));
}

on({ "choose-photo": () => input.click() });
input.onchange = () => {
  take(input.files[0]);
  input.value = "";
};
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
};
document.ondragleave = () => document.body.classList.remove("dropping");
document.ondrop = (event) => {
  document.body.classList.remove("dropping");
  if (event.dataTransfer.files.length) event.preventDefault();
  take(event.dataTransfer.files[0]);
};
// Text from an office program comes with a picture of itself.
document.onpaste = ({ clipboardData, target }) => void (target.matches("input, textarea") && clipboardData.getData("text") ? null : take(clipboardData.files[0]));
