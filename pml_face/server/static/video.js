// The page of one video. A click on a face names or corrects it, and a drawn box adds one that was missed.
import { element, home } from "./api.js";
import { change, enqueue, lastChange, on, onKeys, page, showNotice, shownAt } from "./app.js";
import { dragBox } from "./drag_box.js";
import { drawLanes } from "./lanes.js";
import { Player } from "./player.js";
import { Transcript } from "./transcript.js";

const [holder, editor, lanes, drawing] = ["#player", "#editor", "#lanes", "[data-action=draw]"].map((each) => document.querySelector(each));
const sketch = element("div", { className: "box sketch", hidden: true });
let player, transcript;
let editing; // a track or a drawn box, and whether the video was playing

/** Pause the video, and open the form that names a track or a drawn box. */
function edit(subject) {
  editing = { ...subject, wasPlaying: editing?.wasPlaying ?? player.isPlaying };
  const { track } = subject;
  player.highlight(track?.track);
  player.seek(player.time, false);
  editor.dataset.change = lastChange();
  for (const part of editor.querySelectorAll("img, a, [data-action=ignore-face]")) part.hidden = !track;
  editor.querySelector("[data-action=reject-face]").hidden = !track?.person;
  if (track) editor.querySelector("img").src = `${home}/api/thumbnails/${track.track}`;
  if (track) editor.querySelector("a").href = `${home}/search?like=${track.track}`;
  [sketch.hidden, editor.hidden] = [Boolean(track), false];
  editor.elements.person.value = track?.person ?? "";
  editor.elements.person.focus();
  editor.elements.person.select();
}

/** Close the form, and resume the video if it was playing. */
function closeEditor() {
  if (!editing) return;
  editor.hidden = sketch.hidden = true;
  document.activeElement.blur();
  player.highlight(null);
  player.seek(player.time, editing.wasPlaying);
  editing = null;
}

function save(route, body, ...names) {
  change(route, { ...body, shown: shownAt(editor, ...names) });
  closeEditor();
}

function setDrawing(isOn) {
  drawing.setAttribute("aria-pressed", isOn);
  player.screen.classList.toggle("drawing", isOn);
  if (!isOn) return;
  closeEditor();
  player.seek(player.time, false);
  showNotice(`Drag a box around the face${player.info.is_photo ? "" : ", at the first moment that it shows"}`);
}

function drag(start) {
  if (drawing.getAttribute("aria-pressed") !== "true") return;
  dragBox(start, player.screen, sketch, (box) => {
    setDrawing(false);
    edit({ box, time: player.time });
  });
}

const toggleDrawing = () => player && setDrawing(drawing.getAttribute("aria-pressed") !== "true");

on({
  "name-face"(_, { person }) {
    const { track, box, time } = editing;
    if (track) save("label", { person, ids: [track.track], move: true }, person);
    else save(`videos/${player.info.id}/faces`, { person, box, time }, person);
  },
  "reject-face": () => save("label", { person: editing.track.person, ids: [editing.track.track], not: true }, editing.track.person),
  "ignore-face": () => save("ignore", { ids: [editing.track.track] }),
  "close-editor": closeEditor,
  draw: toggleDrawing,
});
onKeys({ a: toggleDrawing });
document.addEventListener("keydown", ({ key }) => key === "Escape" && player && closeEditor(setDrawing(false)));

page.draw = async () => {
  await player.reload();
  drawLanes(lanes, player);
  await transcript.reload();
};

enqueue(async () => {
  player = await Player.open(holder, holder.dataset.video);
  lanes.hidden = player.info.is_photo;
  player.screen.append(sketch);
  player.screen.onpointerdown = drag;
  player.onface = (track) => edit({ track });
  transcript = new Transcript(document.querySelector("#transcript"), player);
  player.ontime = (time) => {
    lanes.style.setProperty("--now", `${Math.min(100, (100 * time) / player.info.duration)}%`);
    transcript.follow(time);
  };
  const goToAddress = () => player.seek(Math.max(0, Math.min(Number(location.hash.slice(1)) || 0, player.info.duration - 0.05)), false);
  drawLanes(lanes, player);
  goToAddress();
  addEventListener("hashchange", goToAddress);
  // Browsers limit how often a page may change its address.
  setInterval(() => location.hash !== `#${player.time.toFixed(1)}` && history.replaceState(null, "", `#${player.time.toFixed(1)}`), 500);
  await transcript.reload();
});
