// From a dropped photo to ranked moments.
import { api, caption, clock, element, fileName, home } from "./api.js";
import { change, on, page, run, selected, showSelection } from "./app.js";

const TOP = 120;
const [drop, state, choices, matches, others, result] = document.querySelectorAll("#drop, #state, #choices, #matches, #others, #result");

function upload(file, fields = {}) {
  const form = new FormData();
  for (const [name, value] of Object.entries({ clip: file, ...fields })) form.append(name, value);
  return form;
}

function moment(found) {
  const figure = result.content.firstElementChild.cloneNode(true);
  figure.className = found.person && !found.confirmed ? "guess" : "";
  figure.title = `${fileName(found.video)}, distance ${found.distance.toFixed(2)}`;
  figure.querySelector("button").dataset.play = figure.querySelector("input").value = found.track;
  figure.querySelector("img").src = `${home}/api/thumbnails/${found.track}`;
  figure.querySelector("span").textContent = `${clock(found.start)} ${fileName(found.video)}`;
  figure.querySelector("figcaption").textContent = caption(found);
  return figure;
}

function show(found) {
  for (const [section, isMatch] of [[matches, true], [others, false]]) {
    const own = found.filter((each) => each.match === isMatch).slice(0, isMatch ? TOP : 20);
    section.hidden = !own.length;
    section.lastElementChild.replaceChildren(...own.map(moment));
  }
  showSelection();
}

async function lookFor(file, { start, x, y }, button) {
  for (const each of choices.children) each.ariaPressed = each === button;
  page.refresh = async () => show(await api("find", upload(file, { start, x, y, top: TOP })));
  await page.refresh();
  const count = matches.lastElementChild.childElementCount;
  state.textContent = count
    ? `${count === TOP ? "The best " : ""}${count} ${count === 1 ? "match" : "matches"}, the nearest first. Click a face to play it, or select faces to name them.`
    : others.hidden
      ? "The archive has no faces yet. Add videos first."
      : "Nothing matches this face. A sharper photo from the front may find more.";
}

async function take(file) {
  if (!file) return;
  show([]);
  choices.replaceChildren();
  state.textContent = "";
  if (file.size > 1e6 * drop.dataset.limit) throw new Error(`${file.name} is over ${Number(drop.dataset.limit)} MB. Choose a smaller file.`);
  const faces = await api("faces", upload(file));
  for (const face of faces) {
    const picture = element("img", { src: face.thumbnail, alt: "" });
    const button = element("button", { className: "face", ariaLabel: "Look for this face" }, picture);
    button.onclick = () => run(() => lookFor(file, face, button));
    choices.append(button);
  }
  if (faces.length === 1) return lookFor(file, faces[0], choices.firstChild);
  state.textContent = faces.length ? "There are several people here. Choose the one to look for." : "No face was found. Try a photo in which it is larger.";
}

on({ name: (_, { person }) => change("label", { person, ids: selected() }) });
drop.lastElementChild.onchange = ({ target }) => run(() => take(target.files[0])).then(() => (target.value = ""));
document.ondragover = (event) => {
  event.preventDefault();
  drop.classList.add("over");
};
document.ondragleave = () => drop.classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  run(() => take(event.dataTransfer.files[0]));
};
document.onpaste = ({ clipboardData }) => clipboardData.files[0] && run(() => take(clipboardData.files[0]));
