// The player of the Redact page. It paints each frame and its covers on one canvas, so that they cannot drift apart.
import { api, element } from "./api.js";
import { Player, place } from "./player.js";
import { edgesAt, heldSpans, isInFrame } from "./redact_boxes.js";

const WINDOW = 6; // seconds of covers that are fetched at once, the same as a converted part
const ROUNDING = 1e-3; // seconds
const WIDEST = 1600; // pixels
const [FILL, CELLS] = ["#282828", { blur: 3, pixels: 4 }]; // as in the copy
const SEE_THROUGH = 0.25;
const CORNERS = ["0,1", "2,1", "0,3", "2,3"]; // the edges that each handle moves
export const STATES = { covered: "covered", visible: "visible", deleted: "no cover" };

const area = ([left, top, right, bottom]) => (right - left) * (bottom - top);

/** Return the edges with a margin on each side, as a share of their size. */
const widened = (edges, margin) => edges.map((edge, n) => edge + margin * (edge - edges[(n + 2) % 4]));

/**
 * A player that shows a plan's covers and the drawn boxes, with a button on each.
 *
 * `frame` has the `time` and `until` of the frame on screen, and its `heads`.
 */
export class Preview extends Player {
  canvas = element("canvas");
  cells = element("canvas");
  covers = new Map();
  buttons = new Map();
  frame = { time: 0, until: 2 * ROUNDING, heads: [] };

  /** The options are the callbacks `onpress`, which gets a button's `subject` and the event, and `onplanlost`. */
  static async open(holder, id, options) {
    const info = await api(`videos/${id}`);
    const playback = info.state === "present" && !info.is_photo ? await api(`videos/${id}/playback`).catch(() => "parts") : "file";
    return new Preview(holder, [], { info, isInParts: playback === "parts", ...options });
  }

  constructor(...settings) {
    super(...settings);
    this.source = this.screen.querySelector("img") ?? this.video;
    this.boxes.before(this.canvas);
    this.source.addEventListener("load", () => this.onFrame(0));
    const watch = () =>
      this.video.requestVideoFrameCallback((_, { mediaTime }) => {
        watch();
        this.onFrame(mediaTime);
      });
    watch();
    this.video.addEventListener("seeked", () => this.isWaiting && this.paint());
    this.setPlan(null);
    this.seek(0, false);
  }

  /** The archive's tracks are not shown here. */
  sightings() {
    return {};
  }

  press(event) {
    if (event.button || this.screen.matches(".drawing")) return;
    this.onpress(event.target.closest(".box")?.subject, event);
  }

  /** Show the covers of a plan, or none. */
  setPlan(plan) {
    [this.plan, this.covers] = [plan, new Map()];
    this.screen.classList.toggle("unplanned", !plan);
    this.paint();
  }

  /** Set any of `edits`, `selected`, `dragged` and `isSeeThrough`, and paint again. */
  show(fields) {
    Object.assign(this, fields);
    this.paint();
  }

  onFrame(mediaTime) {
    // Times count from the first frame, which a browser may show later than at 0, as when the sound starts first.
    if (!this.shownAt && !this.isInParts && this.target < 0.01) this.offset = -mediaTime;
    this.shownAt = { mediaTime, offset: this.offset, isInParts: this.isInParts };
    this.paint(true);
  }

  /** Return the frames and covers from a time on, or null until they have been fetched. */
  window(start) {
    const { covers } = this; // a late answer must not reach a newer plan
    if (!covers.has(start)) {
      covers.set(start, null);
      for (const other of covers.keys()) if (Math.abs(other - start) > 10 * WINDOW) covers.delete(other);
      const settle = (found) => {
        if (found) covers.set(start, found);
        else covers.delete(start);
        if (this.isWaiting) this.paint();
      };
      const fail = ({ status }) => (status === 404 ? covers === this.covers && this.onplanlost() : setTimeout(settle, 3000));
      api(`redaction/plans/${this.plan.id}?start=${start}&end=${start + WINDOW}`).then(settle, fail);
    }
    return covers.get(start);
  }

  /** Return the frame on screen, or null while its covers are on their way. */
  currentFrame() {
    const { mediaTime, offset, isInParts } = this.shownAt;
    let time = Math.max(0, offset + mediaTime);
    if (!this.plan) return { time, until: time + 2 * ROUNDING, heads: [] };
    const start = WINDOW * Math.floor(time / WINDOW);
    const found = this.window(start);
    if (start + WINDOW < this.info.duration) this.window(start + WINDOW);
    if (!found) return null;
    const { times, stretches } = found;
    // A converted part begins with the first frame from its offset on.
    if (isInParts) time = mediaTime + (times.find((each) => each >= offset - ROUNDING) ?? offset);
    const number = Math.max(0, times.findLastIndex((each) => each <= time + 3 * ROUNDING));
    const heads = stretches.map((each) => ({ ...each, edges: each.outlines[number - each.first], centre: each.centres[number - each.first] })).filter((each) => each.edges);
    return { time: times[number], until: times[number + 1] ?? times[number] + this.plan.frame_seconds, heads };
  }

  /** Paint the frame on screen. Until its covers have come, the canvas keeps the frame before. */
  paint(isNewFrame = false) {
    const { source, canvas, edits, selected, dragged } = this;
    const isSettled = isNewFrame || source !== this.video || (source.readyState > 1 && !source.seeking);
    const frame = this.shownAt && edits && isSettled && this.currentFrame();
    this.isWaiting = !frame;
    if (!frame) return;
    this.frame = frame;
    const drawn = edits.add.flatMap((box, index) => {
      const edges = dragged?.index === index ? dragged.edges : edgesAt(box, frame.time);
      return this.info.is_photo || isInFrame(box, frame) ? [{ index, edges, box }] : [];
    });
    const [width, height] = [source.videoWidth ?? source.naturalWidth, source.videoHeight ?? source.naturalHeight];
    const scale = Math.min(1, WIDEST / width);
    Object.assign(canvas, { width: Math.round(scale * width), height: Math.round(scale * height) });
    canvas.getContext("2d").drawImage(source, 0, 0, canvas.width, canvas.height);
    const covers = [
      ...frame.heads.filter(({ state }) => state === "covered").map(({ id, edges }) => ({ edges, shape: edits.shape, isFaint: id === selected?.id })),
      ...drawn.map(({ index, edges }) => ({ edges: widened(edges, edits.margin), shape: "box", isFaint: index === dragged?.index })),
    ];
    for (const each of covers.sort((a, b) => area(a.edges) - area(b.edges))) this.paintCover(each);
    this.placeButtons(frame, drawn);
  }

  paintCover({ edges, shape, isFaint }) {
    const { canvas, cells, edits } = this;
    const context = canvas.getContext("2d");
    const [left, top, right, bottom] = edges.map((edge, n) => edge * (n % 2 ? canvas.height : canvas.width));
    // Out to whole pixels, as in the copy.
    const [x, y] = [left, top].map((edge) => Math.max(Math.floor(edge), 0));
    const inFrame = [x, y, Math.min(Math.ceil(right), canvas.width) - x, Math.min(Math.ceil(bottom), canvas.height) - y];
    context.save();
    context.beginPath();
    if (shape === "oval") context.ellipse((left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2, 0, 0, 2 * Math.PI);
    else context.rect(...inFrame);
    context.clip();
    Object.assign(context, { globalAlpha: isFaint || this.isSeeThrough ? SEE_THROUGH : 1, fillStyle: FILL, imageSmoothingEnabled: edits.style === "blur" });
    if (edits.style === "fill") context.fill();
    else {
      cells.width = cells.height = CELLS[edits.style];
      Object.assign(cells.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(canvas, ...inFrame, 0, 0, cells.width, cells.height);
      context.drawImage(cells, ...inFrame);
    }
    context.restore();
  }

  /** Keep one button on each head and each drawn box of the frame. */
  placeButtons({ time, heads }, drawn) {
    const [before, now] = [this.buttons, new Map()];
    const put = (key, subject, label, kind, isSelected) => {
      const handles = () => (subject.box ? CORNERS.map(handle) : []);
      const button = before.get(key) ?? this.boxes.appendChild(element("button", { type: "button" }, element("span"), ...handles()));
      Object.assign(place(button, subject.edges), { subject, className: `box ${kind}${isSelected ? " wanted" : ""}` });
      if (button.ariaLabel !== label) button.ariaLabel = button.firstChild.textContent = label;
      now.set(key, button);
      return button;
    };
    for (const head of heads) {
      const button = put(`head ${head.id}`, head, `${head.person ?? "Unnamed"}, ${STATES[head.state]}`, `head ${head.state}`, head.id === this.selected?.id);
      button.style.zIndex = Math.round(1000 * (1 - Math.min(area(head.edges), 1))); // so that a small one can be clicked within a large one
    }
    for (const each of drawn) {
      const isHeld = heldSpans(each.box).some(({ start, end }) => start < time && time < end);
      put(`box ${each.index}`, each, `Box ${each.index + 1}${isHeld ? ", holding still" : ""}`, isHeld ? "drawn held" : "drawn", each.index === this.selected?.index);
    }
    for (const [key, button] of before) if (!now.has(key)) button.remove();
    this.buttons = now;
    this.screen.classList.toggle("oval", this.edits.shape === "oval");
  }
}

function handle(edges) {
  const made = element("i");
  made.dataset.edges = edges;
  return made;
}
