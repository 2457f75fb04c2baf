// The Redact page, which chooses who stays visible, previews the copy and adds boxes over missed faces.
import { api, clock, element, home } from "./api.js";
import "./app.js";
import { enqueue } from "./changes.js";
import { BY_KEYS, drawBoxes } from "./drag_box.js";
import { on } from "./events.js";
import { showNotice } from "./notice.js";
import { place } from "./player.js";

const AROUND = 1; // seconds before and after the moment at which a box is drawn
const $ = (selector) => document.querySelector(selector);
const [form, screen, drawing] = [$("#redaction"), $("#preview .screen"), $("[data-action=draw]")];
const [media, layer] = screen.children;
const route = `videos/${form.dataset.video}/redaction`;
const isVideo = media.tagName === "VIDEO";
const sketch = element("div", { className: "box sketch", hidden: true });
const added = JSON.parse(sessionStorage[route] ?? "[]"); // so that a reload loses no box
let previewed; // what the copy was made from, as text

function wanted() {
  const fields = new FormData(form);
  return { keep: fields.getAll("keep"), style: fields.get("style"), mute: fields.has("mute"), add: added };
}

/** Draw the added boxes, and hide the download while the copy lacks the user's latest changes. */
function showChanges() {
  sessionStorage[route] = JSON.stringify(added);
  $("#stale").hidden = JSON.stringify(wanted()) === previewed;
  $("#copy").hidden = !$("#stale").hidden;
  const now = added.filter(({ start, end }) => !isVideo || (start <= media.currentTime && media.currentTime <= end));
  layer.replaceChildren(sketch, ...now.map(({ box }) => place(element("div", { className: "box sketch" }), box)));
}

function listAdded() {
  const row = (each) => {
    const field = (key, text) => {
      const input = element("input", { type: "number", min: 0, step: 0.1, value: each[key] });
      input.oninput = () => {
        each[key] = Number(input.value);
        showChanges();
      };
      return element("label", {}, text, input);
    };
    const remove = element("button", { type: "button", onclick: () => listAdded(added.splice(added.indexOf(each), 1)) }, "Remove");
    return element("li", { className: "row" }, "Your box", ...(isVideo ? [field("start", "from second "), field("end", "to ")] : []), remove);
  };
  $("#added").replaceChildren(...added.map(row));
  showChanges();
}

function setDrawing(isOn) {
  drawing.setAttribute("aria-pressed", isOn);
  screen.classList.toggle("drawing", isOn);
  if (isOn && isVideo) media.pause();
  if (isOn) showNotice(`Drag a box around what is to be covered. ${BY_KEYS}`);
}

function moments(holder, found, describe, nothing) {
  const button = (each) => element("button", { type: "button", title: each.reason ?? "", onclick: () => Object.assign(media, { currentTime: each.start + 0.002 }) }, describe(each));
  holder.replaceChildren(...(found.length ? found.map(button) : [element("span", { className: "quiet" }, nothing)]));
}

function showCopy({ id, asked, visible, doubts }) {
  for (const box of form.querySelectorAll("[name=keep]")) box.checked = asked.keep.includes(box.value);
  [form.elements.style.value, form.elements.mute.checked] = [asked.style, asked.mute];
  previewed = JSON.stringify({ keep: asked.keep, style: asked.style, mute: asked.mute, add: asked.add });
  media.src = $("#copy").href = `${home}/api/redaction/${id}`;
  const times = ({ start, end }) => (isVideo ? ` ${clock(start)} to ${clock(end)}` : "");
  moments($("#visible"), visible, (each) => (each.person ?? "Unnamed") + times(each), "Nobody.");
  moments($("#doubts"), doubts, (each) => (isVideo ? clock(each.start) : each.reason), "None were noticed.");
  listAdded();
}

/** Poll the redaction job until it ends, and show its progress or its result. */
async function pollJob() {
  const job = await api("redaction");
  const state = job.video === form.dataset.video || job.state === "running" ? job.state : "idle";
  $("[data-action=stop]").hidden = state !== "running";
  for (const field of form.querySelectorAll("input, select, .primary")) field.disabled = state === "running";
  $("#preview").hidden = state !== "done";
  $("#job").replaceChildren();
  if (state === "running") {
    $("#job").append(element("progress", job.share === null ? {} : { value: job.share }), element("p", { className: "quiet" }, job.step));
    setTimeout(() => enqueue(pollJob), 500);
  } else if (state === "failed") $("#job").append(element("p", { className: "problem" }, job.problem));
  else if (state === "stale") $("#job").append(element("p", { className: "problem" }, "The archive has changed since the last preview. Make a new one."));
  else if (state === "done") showCopy(job);
}

listAdded();
on({
  redact() {
    const asked = wanted();
    if (isVideo) media.pause();
    enqueue(() => api(route, asked).then(pollJob));
  },
  stop: () => enqueue(() => api("redaction/cancel", {})),
  draw: () => setDrawing(drawing.getAttribute("aria-pressed") !== "true"),
});
form.onchange = media.ontimeupdate = showChanges;
media.onload = media.onloadedmetadata = () => screen.style.setProperty("--aspect", isVideo ? media.videoWidth / media.videoHeight : media.naturalWidth / media.naturalHeight);
drawBoxes(screen, sketch, (box) => {
  const time = Math.round(10 * (media.currentTime ?? 0)) / 10;
  added.push({ box, start: Math.max(0, Number((time - AROUND).toFixed(1))), end: time + AROUND });
  sketch.hidden = true;
  setDrawing(false);
  showNotice("The box is added. Its times are above the picture");
  listAdded();
});
enqueue(pollJob);
