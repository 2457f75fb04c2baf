// The Moments page, which plays a moment in the place of its picture.
import { element } from "./api.js";
import "./app.js";
import { enqueue } from "./changes.js";
import { on } from "./events.js";
import { Player } from "./player.js";

let player, holder;

async function play(picture) {
  const { video, start, end } = picture.dataset;
  const fresh = element("div", { className: "player" });
  const opened = await Player.open(fresh, video, { start: Number(start), end: Number(end) });
  player?.close();
  holder?.remove();
  [player, holder] = [opened, fresh];
  holder.dataset.kept = "";
  picture.before(holder);
  holder.querySelector("[name=play]").focus({ preventScroll: true });
  player.seek(Number(start), true);
}

on({ "play-here": (picture) => enqueue(() => play(picture)) });
