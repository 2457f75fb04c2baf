// What the Redact page gives the user to check: the lanes, the doubtful moments, who is left visible, and their own edits.
import { clock, element, home } from "./api.js";
import { idsByName } from "./changes.js";
import { colourOf, place } from "./player.js";
import { heldSpans } from "./redact_boxes.js";

const AT_ONCE = 12; // pictures, each of which the server decodes
const [DOUBT, BOX, UNNAMED] = ["#c98a12", "#4350ce", "#5a6272"];
const DECISIONS = { keep: "Kept a face", hide: "Hid a face", delete: "Deleted a cover" };
const limits = { doubts: AT_ONCE, visible: AT_ONCE };

/** Return seconds as m:ss.ss. */
export function exactClock(seconds) {
  const hundredths = Math.round(100 * seconds);
  return `${clock(hundredths / 100)}.${String(hundredths % 100).padStart(2, "0")}`;
}

export const span = ({ start, end }) => (end === start ? exactClock(start) : `${exactClock(start)} to ${end === null ? "the end" : exactClock(end)}`);

function goTo(preview, time) {
  preview.seek(time, false);
  preview.screen.scrollIntoView({ block: "nearest" });
}

/** Return the source's picture from the middle of a time range: a face, or a wider view with the box marked. */
function still(preview, { start, end, box }, isFace) {
  // The server gives the first frame from a time on.
  const time = Math.max(0, start - 0.002, (start + end) / 2 - preview.plan.frame_seconds + 0.002);
  const image = element("img", { alt: "", loading: "lazy", src: `${home}/api/videos/${preview.info.id}/picture?height=540&time=${preview.info.is_photo ? 0 : time.toFixed(3)}` });
  const view = element("span", {}, image, ...(box && !isFace ? [place(element("mark"), box)] : []));
  image.onload = () => {
    const [left, top, right, bottom] = box ?? [0, 0, 1, 1];
    const ratio = image.naturalWidth / image.naturalHeight / (isFace ? 1 : 16 / 9);
    // The tile's size in fractions of the frame, and its start on one axis.
    const height = Math.min((isFace ? 1.5 : 6) * Math.max(bottom - top, ratio * (right - left)), Math.max(1, ratio));
    const width = height / ratio;
    const from = (centre, size) => (size > 1 ? (1 - size) / 2 : Math.min(Math.max(centre - size / 2, 0), 1 - size));
    const [x, y] = [from((left + right) / 2, width), from((top + bottom) / 2, height)];
    place(view, [-x / width, -y / height, (1 - x) / width, (1 - y) / height]);
  };
  return element("span", { className: "still" }, place(view, [0, 0, 1, 1]));
}

function showList(preview, id, found) {
  const [section, isFace] = [document.getElementById(id), id === "visible"];
  const [heading, list, more] = section.children;
  const before = new Map([...list.children].map((each) => [each.key, each])); // whose pictures need not be fetched again
  const item = (each) => {
    const [key, when] = [JSON.stringify(each), preview.info.is_photo ? "" : span(each)];
    if (before.has(key)) return before.get(key);
    const [title, detail] = isFace ? [each.person ?? "Unnamed", when] : [when, each.reason];
    const parts = [still(preview, each, isFace), element("b", { dir: "auto" }, title), element("span", { className: "quiet" }, detail)];
    return element("li", { key }, element("button", { type: "button", className: "moment", onclick: () => goTo(preview, each.start) }, ...parts));
  };
  section.hidden = !preview.plan;
  if (section.hidden) return;
  heading.lastChild.textContent = found.length || (isFace ? "Nobody" : "None were noticed");
  list.replaceChildren(...found.slice(0, limits[id]).map(item));
  more.hidden = found.length <= limits[id];
  more.onclick = () => {
    limits[id] += 2 * AT_ONCE;
    showList(preview, id, found);
  };
}

function lane(preview, title, colour, spans) {
  const { duration } = preview.info;
  const bar = (each) => {
    const made = element("span", { title: `${each.reason ?? title} ${span(each)}`, className: each.isHeld ? "guessed" : "", time: each.start });
    Object.assign(made.style, { left: `${(100 * each.start) / duration}%`, width: `${(100 * ((each.end ?? duration) - each.start)) / duration}%` });
    return made;
  };
  const strip = element("div", { className: "strip" }, ...spans.map(bar));
  strip.onclick = ({ clientX, target }) => {
    const { left, width } = strip.getBoundingClientRect();
    // A short bar is drawn wider than it lasts.
    goTo(preview, target !== strip && target.offsetWidth < 8 ? target.time : ((clientX - left) / width) * duration);
  };
  const made = element("div", { className: "lane" }, element("div", {}, element("span", { className: "file", dir: "auto" }, title)), strip);
  made.style.setProperty("--colour", colour);
  return made;
}

/** Show who is visible and what is doubtful, as lanes under the slider and as lists of pictures. */
export function showReview(preview, { visible, doubts }, boxes) {
  const ids = idsByName();
  const held = boxes.flatMap(heldSpans).map((each) => ({ ...each, isHeld: true, reason: "Holding still" }));
  const people = [...Map.groupBy(visible, (each) => each.person)].map(([name, own]) => [`${name ?? "Unnamed"} visible`, ids.has(name) ? colourOf(ids.get(name)) : UNNAMED, own]);
  const lanes = [...people, ["Your boxes", BOX, [...boxes, ...held]], ["Doubtful", DOUBT, doubts]].filter(([, , spans]) => spans.length && !preview.info.is_photo);
  preview.controls.timeline.querySelector(".lanes").replaceChildren(...lanes.map((each) => lane(preview, ...each)));
  showList(preview, "doubts", doubts);
  showList(preview, "visible", visible);
}

/** List the user's boxes and decisions. A click goes there, and `select` then gets a box's index. */
export function listEdits(preview, edits, select) {
  const row = (field, index, title, when, start) => {
    const open = () => {
      goTo(preview, start);
      select(field === "add" ? { index } : null);
    };
    const remove = () => {
      select(null);
      edits.change({ [field]: edits.value[field].toSpliced(index, 1) });
    };
    const detail = element("span", { className: "quiet" }, preview.info.is_photo ? "" : when);
    const removal = element("button", { type: "button", className: "icon", ariaLabel: `Take back: ${title}`, title: "Take back", onclick: remove }, "×");
    return element("li", {}, element("button", { type: "button", className: "plain", onclick: open }, title, detail), removal);
  };
  const { add, decisions } = edits.value;
  const boxes = add.map((each, index) => row("add", index, `Box ${index + 1}`, span(each), each.start));
  document.querySelector("#edits").replaceChildren(...boxes, ...decisions.map(({ action, time }, index) => row("decisions", index, DECISIONS[action], exactClock(time), time)));
}
