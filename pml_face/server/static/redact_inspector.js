// The selected face or box of the Redact page, and what the user can do to it.
import { element } from "./api.js";
import { BY_KEYS, drawBoxes } from "./drag_box.js";
import { on, onKeys } from "./events.js";
import { showNotice } from "./notice.js";
import { clamped, edgesAt, isPinned, pinned, placed, retimed } from "./redact_boxes.js";
import { STATES } from "./redact_preview.js";
import { exactClock, span } from "./redact_review.js";

const SMALLEST = 0.01; // of the picture
const KEY_STEP = 0.01;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const INTO_FRAME = 0.005; // seconds, so that a box which ends at a frame still covers it
const DECIDED = { keep: "That face is kept visible", hide: "That face is hidden", delete: "That cover is deleted" };
const [inspector, drawing] = ["#inspector", "[data-action=draw]"].map((each) => document.querySelector(each));
const [hint, facePart, boxPart] = inspector.children;
const fields = Object.fromEntries([...boxPart.querySelectorAll("input")].map((each) => [each.name, each]));
let preview, edits;

const selectedBox = () => edits.value.add[preview.selected?.index];
const changeBox = (box) => edits.change({ add: edits.value.add.with(preview.selected.index, box) });

/** Select a head of the frame on screen, the drawn box with an `index`, or nothing. */
export function select(subject) {
  boxPart.querySelector("input:focus")?.blur(); // a time that is being typed belongs to the box before
  preview.show({ selected: subject && { ...subject, time: preview.frame.time } });
  showSelection();
}

/** Bring the bar under the picture up to date. */
export function showSelection() {
  const [{ selected }, box, hadFocus] = [preview, selectedBox(), inspector.contains(document.activeElement)];
  [hint.hidden, facePart.hidden, boxPart.hidden] = [Boolean(box || selected?.state), !selected?.state, !box];
  if (selected?.state) {
    const when = preview.info.is_photo ? "" : ` from ${span(selected)}`;
    facePart.firstElementChild.replaceChildren(element("b", {}, selected.person ?? "Unnamed"), `, ${STATES[selected.state]}${when}`);
    for (const button of facePart.querySelectorAll("button")) button.hidden = (button.value === "hide") === (selected.state === "covered");
  }
  if (box) boxPart.firstElementChild.textContent = `Box ${selected.index + 1}`;
  if (box && fields.still) {
    fields.still.checked = isPinned(box);
    for (const key of ["start", "end"]) if (!fields[key].dataset.isTyped) fields[key].value = box[key] === null ? "" : exactClock(box[key]);
  }
  if (hadFocus && !hint.hidden) hint.focus({ preventScroll: true });
}

/** Select what was pressed in the picture. A press on nothing ends a selection, or else plays or pauses. */
export function onPress(subject, event) {
  if (!subject) return preview.selected ? select(null) : preview.toggle();
  event.preventDefault();
  pause();
  select(subject);
  if (subject.box && event.type === "pointerdown") drag(subject, event);
  // Only by the keyboard, as after a click Space must play, and not uncover a face.
  if (!subject.box && event.type === "click") facePart.querySelector("button:not([hidden])").focus();
}

/** Stop at the frame on screen, which the player's clock may be ahead of. */
const pause = () => preview.isPlaying && preview.seek(preview.frame.time, false);

function decide(action) {
  const { time, centre, start, end, is_late } = preview.selected;
  const [x, y] = centre.map(clamped);
  showNotice(DECIDED[action] + (preview.info.is_photo ? "" : ` from ${span(preview.selected)}`));
  select(null);
  edits.change({ decisions: [...edits.value.decisions, { action, time, x, y, span: [start, end], is_late }] });
}

/** Return the edges with the `moving` ones shifted by (x, y), as far as the box stays on the picture. */
function shifted(edges, moving, by) {
  const limited = (edge, n) => (n < 2 ? Math.min(clamped(edge), edges[n + 2] - SMALLEST) : Math.max(clamped(edge), edges[n - 2] + SMALLEST));
  if (moving) return edges.map((edge, n) => (moving.includes(n) ? limited(edge + by[n % 2], n) : edge));
  const centre = (axis) => (edges[axis] + edges[axis + 2]) / 2;
  return edges.map((edge, n) => edge + clamped(centre(n % 2) + by[n % 2]) - centre(n % 2));
}

function drag({ index, edges }, start) {
  const { width, height } = preview.screen.getBoundingClientRect();
  const [moving, done] = [start.target.dataset.edges?.split(",").map(Number), new AbortController()];
  const move = ({ clientX, clientY }) => {
    const [x, y] = [clientX - start.clientX, clientY - start.clientY];
    if (preview.dragged || Math.hypot(x, y) > 2) preview.show({ dragged: { index, edges: shifted(edges, moving, [x / width, y / height]) } });
  };
  addEventListener("pointermove", move, { signal: done.signal });
  for (const kind of ["pointerup", "pointercancel"]) addEventListener(kind, () => drop(done.abort()), { signal: done.signal });
}

/** Make the place that a box was dragged to an edit. */
function drop() {
  const [{ dragged }, box] = [preview, selectedBox()];
  if (!dragged) return;
  preview.dragged = null;
  if (box) changeBox(isPinned(box) ? pinned(box, dragged.edges) : placed(box, preview.frame.time, dragged.edges));
}

function nudge(event) {
  const [arrow, { subject }] = [ARROWS[event.key], event.target];
  if (!(arrow && subject?.box) || event.defaultPrevented) return;
  event.preventDefault();
  pause();
  const edges = shifted(subject.edges, event.shiftKey ? [2, 3] : null, arrow.map((sign) => sign * KEY_STEP));
  select(subject);
  preview.show({ dragged: { index: subject.index, edges } });
}

/** Set the selected box's `start` or `end`, or say why that cannot be. */
function setTime(key, time) {
  const box = selectedBox();
  if (!box) return showNotice("Draw or click a box first");
  const refuse = (reason) => showSelection(showNotice(reason, { isProblem: true }));
  if (Number.isNaN(time)) return refuse("Type a time in seconds, or such as 1:02.5");
  if (key === "end" && time !== null && time < box.start) return refuse(`The box cannot end before it starts, at ${exactClock(box.start)}`);
  if (key === "start" && time >= preview.info.duration) return refuse(`The video ends at ${exactClock(preview.info.duration)}`);
  const end = key === "end" ? time : box.end;
  showNotice("");
  changeBox(retimed(box, { [key]: time, end: end > preview.info.duration || (key === "start" && end < time) ? null : end }));
}

/** Return the seconds of a typed time, null if it is empty, or NaN. */
function typedTime(text) {
  if (!text.trim()) return null;
  return /^(\d+:){0,2}(\d+[.,]?\d*|[.,]\d+)$/.test(text.trim()) ? text.replace(",", ".").split(":").reduce((sum, part) => 60 * sum + Number(part), 0) : NaN;
}

function setDrawing(isOn) {
  drawing.ariaPressed = isOn;
  preview.screen.classList.toggle("drawing", isOn);
  if (!isOn) return;
  pause();
  select(null);
  preview.screen.scrollIntoView({ block: "nearest" });
  showNotice(`Drag a box around what is to be covered. ${BY_KEYS}`);
}

function addBox(edges) {
  const [{ time }, index, box] = [preview.frame, edits.value.add.length, pinned({ start: preview.frame.time, end: null }, edges)];
  setDrawing(false);
  showNotice(preview.info.is_photo ? "" : "The box lasts from here to the end. Go to its last frame and press O, or to an earlier start and press I");
  edits.change({ add: [...edits.value.add, preview.info.is_photo ? box : placed(box, time, edges)] });
  select({ index });
  preview.buttons.get(`box ${index}`)?.focus({ preventScroll: true });
}

function deleteBox() {
  const { index } = preview.selected;
  select(null);
  edits.change({ add: edits.value.add.toSpliced(index, 1) });
}

/** Connect the bar under the picture, the drawing of boxes and their keys. */
export function connectInspector(...parts) {
  [preview, edits] = parts;
  const sketch = element("div", { className: "box sketch", hidden: true });
  const toggleDrawing = () => setDrawing(drawing.ariaPressed !== "true");
  const [startHere, endHere] = [() => setTime("start", preview.frame.time), () => setTime("end", preview.frame.time + INTO_FRAME)];
  const remove = () => (selectedBox() ? deleteBox() : preview.selected?.state === "covered" && decide("delete"));
  preview.screen.append(sketch);
  preview.screen.after(inspector);
  drawBoxes(preview.screen, sketch, (edges) => {
    sketch.hidden = true;
    addBox(edges);
  });
  on({ draw: toggleDrawing, decide: ({ value }) => decide(value), "delete-box": deleteBox, "start-here": startHere, "end-here": endHere });
  onKeys({ a: toggleDrawing, Delete: remove, Backspace: remove, ...(!preview.info.is_photo && { i: startHere, o: endHere }) });
  preview.boxes.onkeydown = nudge;
  preview.boxes.onkeyup = ({ key }) => void (ARROWS[key] && drop());
  boxPart.oninput = ({ target }) => Object.assign(target.dataset, { isTyped: true });
  boxPart.onchange = ({ target }) => {
    const [box, { time }] = [selectedBox(), preview.frame];
    delete target.dataset.isTyped;
    if (!box) return;
    if (target === fields.still) changeBox(target.checked ? pinned(box, edgesAt(box, time)) : placed(box, time, box.box));
    else setTime(target.name, typedTime(target.value) ?? (target.name === "start" ? 0 : null));
  };
  document.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    sketch.hidden = true;
    setDrawing(false);
    select(null);
  });
}
