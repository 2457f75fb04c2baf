// The video player's buttons and keyboard shortcuts.
import { clock, element } from "./api.js";
import { onKeys } from "./app.js";

const FRAME = 0.04; // seconds
let active;

/** The play button, time slider, volume and full-screen button of a player. */
export class Controls {
  constructor(player) {
    const { video, info } = player;
    const button = (textContent, onclick) => element("button", { type: "button", textContent, onclick });
    this.player = active = player;
    this.play = button("Play", () => player.toggle());
    this.label = element("span", { className: "quiet" });
    this.slider = element("input", { type: "range", max: info.duration, step: FRAME, value: 0, ariaLabel: "Time" });
    this.slider.oninput = () => player.seek(Number(this.slider.value), player.isPlaying);
    const mute = button("Mute", toggleSound);
    const volume = element("input", { type: "range", max: 1, step: 0.05, value: 1, ariaLabel: "Volume" });
    volume.oninput = () => Object.assign(video, { volume: Number(volume.value), muted: false });
    video.onvolumechange = () => {
      [volume.value, mute.textContent] = video.muted ? [0, "Unmute"] : [video.volume, "Mute"];
    };
    const extras = element("div", { className: "extras" }, mute, volume, button("Full screen", toggleFullScreen));
    this.element = element("div", { className: "controls" }, element("div", {}, this.play, this.label), this.slider, extras);
  }

  /** Update the play button, the clock and the slider for a time in seconds. */
  show(time) {
    const [action, label] = [this.player.isPlaying ? "Pause" : "Play", `${clock(time)} / ${clock(this.player.info.duration)}`];
    if (this.play.textContent !== action) this.play.textContent = action;
    if (this.label.textContent !== label) this.label.textContent = label;
    this.slider.value = time;
  }
}

const toggleSound = () => (active.video.muted = !active.video.muted);
// The whole page, so that its notices and its undo stay in view.
const toggleFullScreen = () => (document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen());
const step = (seconds, plays) => active.seek(Math.min(Math.max(active.time + seconds, 0), active.info.duration - FRAME), plays);
const jump = (seconds) => () => step(seconds, active.isPlaying);

const KEYS = {
  " ": ({ target }) => (target.matches("button, summary") ? false : active.toggle()),
  k: () => active.toggle(),
  ArrowLeft: jump(-5),
  ArrowRight: jump(5),
  j: jump(-10),
  l: jump(10),
  ",": () => step(-FRAME, false),
  ".": () => step(FRAME, false),
  m: () => void toggleSound(),
  f: toggleFullScreen,
};
const isOurs = ({ target }) => active && !active.closing.signal.aborted && target.ariaLabel !== "Volume";
onKeys(
  Object.fromEntries(Object.entries(KEYS).map(([key, act]) => [key, (event) => (isOurs(event) ? act(event) : false)])),
  (key) => !" kmf".includes(key),
);
