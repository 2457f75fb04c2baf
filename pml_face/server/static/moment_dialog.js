// The dialog that plays a track's video when its face is clicked.
import { api, fileName, home } from "./api.js";
import { enqueue } from "./app.js";
import { Player } from "./player.js";

const dialog = document.querySelector("#moment");
let player;

async function play(id) {
  const [track] = await api(`tracks?of=${id}`);
  const [video, alike] = dialog.querySelectorAll("a");
  video.textContent = `Open ${fileName(track.video)}`;
  video.href = `${home}/videos/${track.video_id}#${track.start}`;
  alike.href = `${home}/search?like=${id}`;
  player?.close();
  dialog.lastElementChild.replaceChildren();
  player = await Player.open(dialog.lastElementChild, track.video_id, id);
  dialog.showModal();
  player.seek(track.start, true);
}

dialog.addEventListener("close", () => {
  player?.close();
  if (document.fullscreenElement) document.exitFullscreen();
});
document.addEventListener("click", ({ target, detail }) => {
  const id = target.closest("[data-play]")?.dataset.play;
  if (detail > 1) return;
  if (target === dialog) dialog.close();
  else if (id) enqueue(() => play(id));
});
