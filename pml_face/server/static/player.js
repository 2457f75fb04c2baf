// The video player, which draws face boxes and names over the picture.
// A format that the browser cannot play is fetched in parts, which the server converts.
import { api, call, caption, element, home } from "./api.js";
import { idsByName } from "./changes.js";
import { Controls } from "./player_controls.js";

const PART = 6; // seconds, as the server cuts them
const WINDOW = 30; // seconds of boxes that are fetched at once

/**
 * Return the colour for the id of a person or a group, which is the same on every page.
 *
 * The golden angle keeps the hues apart.
 */
export const colourOf = (id) => `hsl(${78 + 137.5 * Number(id.slice(1))} ${id[0] === "p" ? "60% 33%" : "45% 62%"})`;

/** Position an element on a box in fractions of the picture, and return the element. */
export function place(box, [left, top, right, bottom]) {
  const [x, y, width, height] = [left, top, right - left, bottom - top].map((share) => `${100 * share}%`);
  Object.assign(box.style, { left: x, top: y, width, height });
  return box;
}

/** A player of one video or photo, with the boxes and names of its tracks. */
export class Player {
  /**
   * Create a player for the video with this id inside `holder`.
   *
   * The options are the track that is `wanted`, the `start` and `end` of what to play, and the callbacks `onface` and `ontime`.
   */
  static async open(holder, id, options) {
    const [info, tracks] = await Promise.all([api(`videos/${id}`), api(`tracks?of=${id}`)]);
    const playback = info.state === "present" && !info.is_photo ? await api(`videos/${id}/playback`).catch(() => "parts") : "file";
    return new Player(holder, tracks, { info, isInParts: playback === "parts", ...options });
  }

  constructor(holder, tracks, options) {
    const { info, isInParts } = options;
    const parts = document.importNode(document.querySelector("#player-parts").content, true);
    Object.assign(this, { offset: 0, target: 0, start: 0, end: info.duration, elements: [...parts.children] }, options);
    this.shown = new Map();
    this.parts = new Map();
    this.closing = new AbortController();
    this.screen = parts.querySelector(".screen");
    [this.video, this.boxes, this.message] = this.screen.children;
    this.boxes.onpointerdown = (event) => this.press(event);
    this.boxes.onclick = (event) => event.detail || this.press(event); // by the keyboard
    this.controls = new Controls(this, parts);
    this.setTracks(tracks);
    holder.prepend(parts);

    this.video.onloadedmetadata = () => (this.isPlayable ? this.begin() : this.fallBack());
    this.video.ondurationchange = () => this.isReady && !this.isPlayable && this.fallBack(this.target);
    this.video.onerror = () => this.fallBack();
    this.video.onended = () => this.playNextPart();
    if (info.state !== "present") this.message.textContent = `${info.path} is missing. Plug in its disk, or add its new folder.`;
    else if (info.is_photo) this.showPhoto();
    else if (!isInParts) this.video.src = `${home}/api/videos/${info.id}/file`;
    this.draw();
  }

  /** Show a photo, over a video element that never plays. */
  showPhoto() {
    const photo = element("img", { alt: "", src: `${home}/api/videos/${this.info.id}/picture?height=1600` });
    photo.onerror = () => this.message.replaceChildren(`${this.info.path} cannot be read, or has changed.`);
    photo.onload = () => {
      this.screen.style.setProperty("--aspect", photo.naturalWidth / photo.naturalHeight);
      this.message.textContent = "";
    };
    this.video.after(photo);
  }

  /** Fetch the tracks' names and boxes again. */
  async reload() {
    this.setTracks(await api(`tracks?of=${this.info.id}`));
  }

  setTracks(tracks) {
    this.tracks = new Map(tracks.map((track) => [track.track, track]));
    this.ids = idsByName();
    this.windows = new Map();
    this.highlight(this.wanted);
  }

  /** Return the id of a track's person, or else of its group. */
  ownerOf(track) {
    return this.ids.get(track.person) ?? track.group;
  }

  /** Return the thumbnail of a person's or a group's longest track, which its lane and its boxes both show. */
  portraitOf(owner) {
    const own = [...this.tracks.values()].filter((track) => this.ownerOf(track) === owner);
    const longest = own.reduce((a, b) => (b.end - b.start > a.end - a.start ? b : a));
    return element("img", { alt: "", src: `${home}/api/thumbnails/${longest.track}` });
  }

  /** Highlight the track with this id, or none, and draw the boxes again. */
  highlight(id) {
    [this.wanted, this.drawn] = [id, null];
    this.shown.clear();
    this.boxes.replaceChildren();
  }

  /**
   * Select the face under the pointer, or else play or pause.
   *
   * This runs on pointerdown, as a face may have moved on by the end of a click.
   */
  press(event) {
    if (event.button || this.screen.matches(".drawing")) return;
    const track = this.tracks.get(event.target.closest(".box")?.dataset.track);
    if (!(track && this.onface)) return this.toggle();
    event.preventDefault();
    this.onface(track);
  }

  get time() {
    return this.isReady ? this.offset + this.video.currentTime : this.target;
  }

  /**
   * Whether the browser can decode the video, and gives it the duration that was indexed.
   *
   * Another duration means another clock, as in a file that starts late. The boxes would be off.
   */
  get isPlayable() {
    return this.video.videoWidth > 0 && (this.isInParts || Math.abs(this.video.duration - this.info.duration) < 0.5);
  }

  /** Go to a time in seconds, and then play or pause. */
  async seek(time, plays) {
    if (this.info.is_photo) return;
    // A little late, as a time that is rounded down would show the frame before.
    [this.target, this.isPlaying] = [time === this.time ? time : time + 0.002, plays];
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
    for (const each of this.elements) each.remove();
  }

  toggle() {
    const isAtEnd = !this.isPlaying && this.time >= this.end - 0.1;
    this.seek(isAtEnd ? this.start : this.time, !this.isPlaying);
  }

  /** Move the loaded video to the target time, and play or pause it. */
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

  /** Switch from the original file to converted parts. */
  fallBack(time = this.time) {
    if (this.isInParts) return this.message.replaceChildren("This browser cannot play H.264 video. Try another.");
    [this.isInParts, this.isReady] = [true, false];
    this.seek(time, this.isPlaying);
  }

  /** Play the next converted part, or stop at the video's end. */
  playNextPart() {
    if (this.isInParts && this.offset + PART < this.info.duration - 0.05) this.seek(this.offset + PART, true);
    else this.isPlaying = false;
  }

  /** Return a promise of the object URL of the converted part that starts at this time. */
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

  /** Return each track's box rows around a time, or none until they have been fetched. */
  sightings(time) {
    const [start, { windows }] = [WINDOW * Math.floor(time / WINDOW), this]; // a late answer must not reach newer windows
    if (!windows.has(start)) {
      windows.set(start, {});
      const route = `videos/${this.info.id}/boxes?start=${start}&end=${start + WINDOW}`;
      const arrive = (found) => {
        if (found) windows.set(start, found);
        else windows.delete(start);
        this.drawn = null;
      };
      api(route).then(arrive, () => setTimeout(arrive, 3000));
    }
    return windows.get(start);
  }

  /** Draw the boxes for the current time, on every animation frame. */
  draw() {
    if (this.closing.signal.aborted) return;
    requestAnimationFrame(() => this.draw());
    const time = this.time;
    if (this.isPlaying && time >= this.end && this.end < this.info.duration) this.seek(time, false);
    this.controls.show(time);
    if (time === this.drawn) return;
    this.drawn = time;
    this.sightings(Math.min(time + 2, this.info.duration));
    const seen = Object.entries(this.sightings(time)).map(([id, rows]) => this.box(id, rows, time));
    for (const box of this.shown.values()) box.hidden = !seen.includes(box);
    this.ontime?.(time);
  }

  /** Position a track's box for a time, interpolated toward its next detection, and return it or null. */
  box(id, rows, time) {
    const [at, track] = [rows.findIndex(([from, until]) => from <= time && time < until), this.tracks.get(id)];
    if (at < 0 || !track || !(this.video.src || this.info.is_photo)) return null;
    const [from, until, ...edges] = rows[at];
    const next = rows[at + 1]?.[0] === until ? rows[at + 1].slice(2) : edges;
    if (!this.shown.has(id)) this.shown.set(id, this.boxes.appendChild(this.newBox(track)));
    return place(this.shown.get(id), edges.map((edge, n) => edge + ((next[n] - edge) * (time - from)) / (until - from)));
  }

  newBox(track) {
    const box = element(this.onface ? "button" : "div", { className: "box" }, element("span", { textContent: caption(track) }));
    if (!track.person) box.append(this.portraitOf(track.group));
    if (this.onface) box.ariaLabel = caption(track) || "Unnamed face";
    box.dataset.track = track.track;
    box.classList.toggle("guessed", Boolean(track.person) && !track.confirmed);
    box.classList.toggle("wanted", track.track === this.wanted);
    box.style.setProperty("--colour", colourOf(this.ownerOf(track)));
    return box;
  }
}
