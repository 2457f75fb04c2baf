// The video player's buttons, time axis and keyboard shortcuts.
import { clock, element } from "./api.js";
import { onKeys } from "./events.js";

const FRAME = 0.04; // seconds
const TICKS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600]; // seconds
const TICK_WIDTH = 64; // the fewest pixels between two
const MOST_ZOOM = 256;
const LEAST_IN_VIEW = 2; // seconds
let active;

/** The controls of a player. Its slider and its lanes lie on one axis, which can be zoomed. */
export class Controls {
  constructor(player, parts) {
    const { video, info } = player;
    const named = Object.fromEntries([...parts.querySelectorAll("[name]")].map((each) => [each.name, each]));
    const [timeline, ticks, label] = [".timeline", ".ticks", ".clock"].map((each) => parts.querySelector(each));
    Object.assign(this, { player, named, timeline, ticks, label, zoom: 1 });
    active = this;
    timeline.hidden = parts.querySelector(".controls").hidden = info.is_photo;
    named.play.onclick = () => player.toggle();
    named.time.max = info.duration;
    named.time.oninput = () => player.seek(Number(named.time.value), player.isPlaying);
    named.speed.onchange = () => Object.assign(video, { defaultPlaybackRate: named.speed.value, playbackRate: named.speed.value });
    named.mute.onclick = () => Object.assign(video, { muted: !video.muted });
    named.volume.oninput = () => Object.assign(video, { volume: Number(named.volume.value), muted: false });
    video.onvolumechange = () => {
      [named.volume.value, named.mute.ariaLabel] = video.muted ? [0, "Unmute"] : [video.volume, "Mute"];
    };
    [named.in.onclick, named.out.onclick, named.full.onclick] = [() => this.zoomBy(2), () => this.zoomBy(0.5), toggleFullScreen];
    const watcher = new ResizeObserver(() => this.drawTicks());
    watcher.observe(ticks);
    player.closing.signal.onabort = () => watcher.disconnect();
  }

  /** Update the play button, the clock and the playhead for a time in seconds. */
  show(time) {
    const { isPlaying, info } = this.player;
    const [action, label] = [isPlaying ? "Pause" : "Play", `${clock(time)} / ${clock(info.duration)}`];
    if (this.named.play.ariaLabel !== action) this.named.play.ariaLabel = action;
    if (this.label.textContent !== label) this.label.textContent = this.named.time.ariaValueText = label;
    if (time === this.time) return;
    this.time = this.named.time.value = time;
    this.timeline.style.setProperty("--now", `${Math.min(100, (100 * time) / info.duration)}%`);
    if (this.zoom > 1 && !this.named.time.matches(":active")) this.follow();
  }

  zoomBy(factor) {
    const most = Math.min(MOST_ZOOM, Math.max(1, this.player.info.duration / LEAST_IN_VIEW));
    this.zoom = Math.min(Math.max(this.zoom * factor, 1), most);
    this.timeline.style.setProperty("--zoom", this.zoom);
    this.follow(true);
  }

  /** Scroll the playhead to the middle, if it is out of view or `isForced`. */
  follow(isForced) {
    const whole = this.ticks.clientWidth;
    const [inView, at] = [whole / this.zoom, (whole * this.time) / this.player.info.duration];
    if (isForced || at < this.timeline.scrollLeft || at > this.timeline.scrollLeft + inView) this.timeline.scrollLeft = at - inView / 2;
  }

  drawTicks() {
    const { duration } = this.player.info;
    const step = TICKS.find((seconds) => (seconds * this.ticks.clientWidth) / duration >= TICK_WIDTH) ?? duration;
    const tick = (_, number) => {
      const made = element("span", {}, clock(number * step));
      made.style.left = `${(100 * number * step) / duration}%`;
      return made;
    };
    this.ticks.replaceChildren(...Array.from({ length: Math.round(duration / step) }, tick));
  }
}

// The whole page, so that its notices and its undo stay in view.
const toggleFullScreen = () => void (document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen());
const step = (seconds, plays) => void active.player.seek(Math.min(Math.max(active.player.time + seconds, 0), active.player.info.duration - FRAME), plays);
const jump = (seconds) => () => step(seconds, active.player.isPlaying);

const KEYS = {
  " ": ({ target }) => (target.matches("button, [type=checkbox]") ? false : active.player.toggle()),
  k: () => active.player.toggle(),
  ArrowLeft: jump(-5),
  ArrowRight: jump(5),
  j: jump(-10),
  l: jump(10),
  ",": () => step(-FRAME, false),
  ".": () => step(FRAME, false),
  "+": () => active.zoomBy(2),
  "=": () => active.zoomBy(2),
  "-": () => active.zoomBy(0.5),
  m: () => active.named.mute.click(),
  f: toggleFullScreen,
};

function isOurs({ target }) {
  if (!active || active.player.closing.signal.aborted || active.player.info.is_photo || target.name === "volume") return false;
  return document.querySelector("dialog[open]")?.contains(active.timeline) ?? true;
}
onKeys(
  Object.fromEntries(Object.entries(KEYS).map(([key, act]) => [key, (event) => (isOurs(event) ? act(event) : false)])),
  (key) => !" kmf".includes(key),
);
