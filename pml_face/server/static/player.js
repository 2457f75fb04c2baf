// A video with boxes and names over it. What the browser cannot play comes in converted parts.
import { api, call, caption, clock, element, home } from "./api.js";

const PART = 6; // seconds, as the server cuts them
const WINDOW = 30; // seconds of boxes that are fetched at once

export class Player {
  /** `wanted` is the track to point out. */
  static async open(holder, id, wanted) {
    const [info, tracks] = await Promise.all([api(`videos/${id}`), api(`tracks?of=${id}`)]);
    return new Player(holder, info, tracks, wanted);
  }

  constructor(holder, info, tracks, wanted) {
    Object.assign(this, { info, tracks, wanted, offset: 0, target: 0, isInParts: false });
    this.byId = new Map(tracks.map((track) => [track.track, track]));
    this.names = [...new Set(tracks.map((track) => track.person).filter(Boolean))].sort();
    this.windows = new Map();
    this.parts = new Map();
    this.closing = new AbortController();
    this.video = element("video", { playsInline: true, preload: "auto" });
    this.boxes = element("div", { className: "boxes", onclick: () => this.toggle() });
    this.message = element("p", { textContent: "Loading…" });
    this.screen = element("div", { className: "screen" }, this.video, this.boxes, this.message);
    this.button = element("button", { textContent: "Play", onclick: () => this.toggle() });
    this.label = element("span", { className: "quiet" });
    this.slider = element("input", { type: "range", max: info.duration, step: 0.04, value: 0, ariaLabel: "Time" });
    this.slider.oninput = () => this.seek(Number(this.slider.value), this.isPlaying);
    const buttons = element("div", {}, this.button, this.label);
    holder.replaceChildren(this.screen, element("div", { className: "controls" }, buttons, this.slider));

    this.video.onloadedmetadata = () => (this.isPlayable ? this.begin() : this.fallBack());
    this.video.ondurationchange = () => this.isReady && !this.isPlayable && this.fallBack(this.target);
    this.video.onerror = () => this.fallBack();
    this.video.onended = () => this.goOn();
    if (info.state === "present") this.video.src = `${home}/api/videos/${info.id}/file`;
    else this.message.textContent = `${info.path} is missing. Plug in its disk, or index its new place.`;
    this.draw();
  }

  get time() {
    return this.isReady ? this.offset + this.video.currentTime : this.target;
  }

  /** Another length means another clock, as in a file that starts late. The boxes would be off. */
  get isPlayable() {
    return this.video.videoWidth > 0 && (this.isInParts || Math.abs(this.video.duration - this.info.duration) < 0.5);
  }

  /** Steps of the golden angle keep the hues apart, however many there are. */
  colour({ person }) {
    return person ? `hsl(${215 + 137.5 * this.names.indexOf(person)} 65% 38%)` : "#9aa3af";
  }

  async seek(time, plays) {
    // A little late, as a time that is rounded down would show the frame before.
    [this.target, this.isPlaying] = [time + 0.002, plays];
    const start = PART * Math.floor(this.target / PART);
    if (!this.isInParts || (this.isReady && start === this.offset)) return this.isReady && this.begin();
    this.isReady = false;
    this.video.pause();
    const waiting = setTimeout(() => this.message.replaceChildren("Converting for this browser…"), 300);
    try {
      const address = await this.part(start);
      if (start !== PART * Math.floor(this.target / PART)) return;
      [this.offset, this.video.src] = [start, address];
      if (start + PART < this.info.duration) this.part(start + PART).catch(() => {});
    } catch (error) {
      this.message.textContent = error.message;
    } finally {
      clearTimeout(waiting);
    }
  }

  close() {
    this.closing.abort();
    this.video.onerror = this.video.ondurationchange = null;
    this.video.removeAttribute("src");
    this.video.load();
    this.dropParts(() => true);
  }

  toggle() {
    const isAtEnd = this.time >= this.info.duration - 0.1;
    this.seek(isAtEnd ? 0 : this.time, !this.isPlaying);
  }

  begin() {
    this.isReady = true;
    this.message.textContent = "";
    this.screen.style.setProperty("--aspect", this.video.videoWidth / this.video.videoHeight);
    this.video.currentTime = this.target - this.offset;
    if (!this.isPlaying) return this.video.pause();
    this.video.play().catch((error) => {
      if (error.name === "NotAllowedError") this.isPlaying = false;
    });
  }

  fallBack(time = this.time) {
    if (this.isInParts) return this.message.replaceChildren("This browser cannot play H.264 video. Try another.");
    [this.isInParts, this.isReady] = [true, false];
    this.seek(time, this.isPlaying);
  }

  goOn() {
    if (this.isInParts && this.offset + PART < this.info.duration - 0.05) this.seek(this.offset + PART, true);
    else this.isPlaying = false;
  }

  part(start) {
    this.dropParts((other) => Math.abs(other - start) > 2 * PART);
    if (!this.parts.has(start)) {
      const fetched = call(`${home}/api/videos/${this.info.id}/part?start=${start}`, null, this.closing.signal);
      this.parts.set(start, fetched.then((response) => response.blob()).then(URL.createObjectURL));
      this.parts.get(start).catch(() => this.parts.delete(start));
    }
    return this.parts.get(start);
  }

  dropParts(isUnwanted) {
    for (const [start, address] of this.parts) {
      if (isUnwanted(start) && this.parts.delete(start)) address.then(URL.revokeObjectURL, () => {});
    }
  }

  /** Each track's sightings around a time, or none until they have arrived. */
  sightings(time) {
    const start = WINDOW * Math.floor(time / WINDOW);
    if (!this.windows.has(start)) {
      this.windows.set(start, {});
      const route = `videos/${this.info.id}/boxes?start=${start}&end=${start + WINDOW}`;
      const arrive = (found) => {
        if (found) this.windows.set(start, found);
        else this.windows.delete(start);
        this.drawn = null;
      };
      api(route).then(arrive, () => setTimeout(arrive, 3000));
    }
    return this.windows.get(start);
  }

  draw() {
    if (this.closing.signal.aborted) return;
    requestAnimationFrame(() => this.draw());
    const [time, action] = [this.time, this.isPlaying ? "Pause" : "Play"];
    if (this.button.textContent !== action) this.button.textContent = action;
    if (time === this.drawn) return;
    this.drawn = this.slider.value = time;
    this.label.textContent = `${clock(time)} / ${clock(this.info.duration)}`;
    this.sightings(Math.min(time + 2, this.info.duration));
    const seen = Object.entries(this.sightings(time)).map(([id, rows]) => this.box(id, rows, time));
    this.boxes.replaceChildren(...seen.filter(Boolean));
    this.ontime?.(time);
  }

  /** A box glides toward its next sighting. */
  box(id, rows, time) {
    const [at, track] = [rows.findIndex(([from, until]) => from <= time && time < until), this.byId.get(id)];
    if (at < 0 || !track || !this.video.src) return null;
    const [from, until, ...edges] = rows[at];
    const next = rows[at + 1]?.[0] === until ? rows[at + 1].slice(2) : edges;
    const [left, top, right, bottom] = edges.map((edge, n) => 100 * (edge + ((next[n] - edge) * (time - from)) / (until - from)));
    const box = element("div", { className: "box" }, element("span", { textContent: caption(track) }));
    box.classList.toggle("guessed", Boolean(track.person) && !track.confirmed);
    box.classList.toggle("wanted", id === this.wanted);
    Object.assign(box.style, { left: `${left}%`, top: `${top}%`, width: `${right - left}%`, height: `${bottom - top}%` });
    box.style.setProperty("--colour", this.colour(track));
    return box;
  }
}
