// The page of one video or photo. A click on a face names or corrects it, and a drawn box adds one that was missed.
import { element, fileName, home } from "./api.js";
import "./app.js";
import { change, enqueue, lastChange, page, shownAt } from "./changes.js";
import { BY_KEYS, drawBoxes } from "./drag_box.js";
import { on, onKeys } from "./events.js";
import { drawLanes } from "./lanes.js";
import { ask, showNotice } from "./notice.js";
import { Player } from "./player.js";
import { connectTranscript, followTranscript } from "./transcript.js";

const [holder, editor, drawing] = ["#player", "#editor", "#draw"].map((each) => document.querySelector(each));
const sketch = element("div", { className: "box sketch", hidden: true });
const REMOVAL = "Its faces leave the archive, and the file stays where it is. This cannot be undone, but its names come back if you add it again.";
let player;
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
  sketch.hidden = true;
  if (!editing) return;
  editor.hidden = true;
  document.activeElement.blur();
  player.highlight(null);
  player.seek(player.time, editing.wasPlaying);
  editing = null;
}

function save(route, body, ...names) {
  change(route, { ...body, shown: shownAt(editor, ...names) });
  closeEditor();
}

/** Save the drawn box. It stays on screen with its name until the archive's own takes its place. */
async function saveDrawn(person) {
  const [{ box, time }, before] = [editing, player.tracks];
  const pending = sketch.cloneNode();
  pending.append(element("span", {}, person));
  player.screen.append(pending);
  save(`videos/${player.info.id}/faces`, { person, box, time }, person);
  await enqueue(async () => {
    // A track starts at the next frame that the archive samples.
    const drawn = [...player.tracks.values()].find((each) => !before.has(each.track));
    if (drawn && !player.isPlaying && Math.abs(player.time - time) < 0.01 && drawn.start >= time) await player.seek(drawn.start, false);
  });
  pending.remove();
}

function setDrawing(isOn) {
  drawing.ariaPressed = isOn;
  player.screen.classList.toggle("drawing", isOn);
  if (!isOn) return;
  closeEditor();
  player.seek(player.time, false);
  showNotice(`Drag a box around the face${player.info.is_photo ? "" : ", at the first moment that it shows"}. ${BY_KEYS}`);
}

function connectEditor() {
  const toggleDrawing = () => setDrawing(drawing.ariaPressed !== "true");
  player.screen.append(sketch);
  player.screen.after(editor);
  drawBoxes(player.screen, sketch, (box) => {
    setDrawing(false);
    showNotice("");
    edit({ box, time: player.time });
  });
  on({
    "name-face": (_, { person }) => (editing.track ? save("label", { person, ids: [editing.track.track], move: true }, person) : saveDrawn(person)),
    "reject-face": () => save("label", { person: editing.track.person, ids: [editing.track.track], not: true }, editing.track.person),
    "ignore-face": () => save("ignore", { ids: [editing.track.track] }),
    "close-editor": closeEditor,
    draw: toggleDrawing,
    async remove() {
      const ifSaved = () => (player.info.is_photo ? "/photos" : "/videos");
      if (await ask(`Remove ${fileName(player.info.path)}?`, REMOVAL, "Remove", true)) change("remove", { videos: [player.info.id] }, { isForGood: true, ifSaved });
    },
  });
  onKeys({ a: () => (document.querySelector("dialog[open]") ? false : toggleDrawing()) });
  document.addEventListener("keydown", ({ key }) => key === "Escape" && closeEditor(setDrawing(false)));
}

page.draw = async () => {
  await player.reload();
  drawLanes(player);
  followTranscript(player.time);
};

enqueue(async () => {
  player = await Player.open(holder, holder.dataset.video, { onface: editor && ((track) => edit({ track })), ontime: followTranscript });
  if (editor) connectEditor();
  connectTranscript(player);
  drawLanes(player);
  const goToAddress = () => player.seek(Math.max(0, Math.min(Number(location.hash.slice(1)) || 0, player.info.duration - 0.05)), false);
  goToAddress();
  addEventListener("hashchange", () => location.hash !== "#page" && goToAddress());
  // Browsers limit how often a page may change its address.
  setInterval(() => location.hash !== `#${player.time.toFixed(2)}` && history.replaceState(null, "", `#${player.time.toFixed(2)}`), 500);
});
