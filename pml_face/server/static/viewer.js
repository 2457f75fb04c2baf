// The viewer that covers the page to play a face or to show a photo, with the ones before and after it.
import { api, fileName, home } from "./api.js";
import { enqueue } from "./changes.js";
import { on, onKeys } from "./events.js";
import { Player } from "./player.js";

const SWIPE = 60; // pixels
const dialog = document.querySelector("#viewer");
const [holder, title, date, alike, open] = [".player", "h2", "header .quiet", "[data-link=alike]", "[data-link=open]"].map((each) => dialog.querySelector(each));
let player, origin, touchedAt;

/** Return what is at a distance from the shown item in its list, or else the link to the next page of photos that way. */
function neighbour(distance) {
  const list = origin.closest(".card, .question, section, main");
  const items = [...list.querySelectorAll("[data-play], [data-view]")];
  return items[items.indexOf(origin) + distance] ?? (origin.dataset.view && list.querySelector(`a[rel=${distance > 0 ? "next" : "prev"}]`));
}

async function show(item) {
  const { play, view } = item.dataset;
  const [track] = play ? await api(`tracks?of=${play}`) : [];
  const next = await Player.open(holder, track?.video_id ?? view, { wanted: play });
  player?.close();
  [player, origin] = [next, item];
  [title.textContent, date.textContent] = [fileName(player.info.path), player.info.date?.replace("T", " ") ?? ""];
  open.href = `${home}/videos/${player.info.id}#${track?.start ?? 0}`;
  [alike.href, alike.hidden] = [`${home}/search?like=${play}`, !play];
  for (const [action, distance] of [["previous", -1], ["next", 1]]) dialog.querySelector(`[data-action=${action}]`).disabled = !neighbour(distance);
  if (!dialog.open) dialog.showModal();
  if (!dialog.contains(document.activeElement) || document.activeElement.matches("header *, :disabled")) dialog.focus();
  player.seek(track?.start ?? 0, true);
}

const step = (distance) =>
  void enqueue(() => {
    const item = dialog.open && neighbour(distance);
    if (item?.rel) location.assign(`${item.href.split("#")[0]}#${distance > 0 ? "first" : "last"}`);
    else if (item) return show(item);
  });

on({ previous: () => step(-1), next: () => step(1), "close-viewer": () => dialog.close() });
const ifOpen = (distance) => () => (dialog.open ? step(distance) : false);
onKeys({ ArrowLeft: ifOpen(-1), ArrowRight: ifOpen(1), PageUp: ifOpen(-1), PageDown: ifOpen(1) }, () => true);

dialog.addEventListener("close", () => {
  player.close();
  origin.focus();
  if (document.fullscreenElement) document.exitFullscreen();
});
holder.ontouchstart = ({ touches, target }) => {
  touchedAt = touches.length === 1 && target.closest(".screen") ? touches[0].clientX : Number.NaN;
};
holder.ontouchend = ({ changedTouches: [{ clientX }] }) => void (Math.abs(touchedAt - clientX) > SWIPE && step(Math.sign(touchedAt - clientX)));
document.addEventListener("click", (event) => {
  const item = event.target.closest("[data-play], [data-view]");
  if (!item || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (event.detail < 2) enqueue(() => show(item));
});

const arrival = [...document.querySelectorAll("[data-view]")].at({ "#first": 0, "#last": -1 }[location.hash] ?? Number.POSITIVE_INFINITY);
if (arrival) {
  history.replaceState(null, "", location.href.split("#")[0]);
  enqueue(() => show(arrival));
}
