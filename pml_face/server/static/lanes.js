// The lanes under a video, one for each person and each of the larger groups.
import { caption, clock, element, home } from "./api.js";
import { colourOf } from "./player.js";

const UNNAMED_LANES = 8; // the other groups share one

const seconds = (tracks) => tracks.reduce((sum, track) => sum + track.end - track.start, 0);
const percent = (time, player) => `${(100 * time) / player.info.duration}%`;

function bar(track, player) {
  const title = `${caption(track) || "Unnamed"}, ${clock(track.start)} to ${clock(track.end)}`;
  const made = element("span", { title, className: track.person && !track.confirmed ? "guessed" : "" });
  Object.assign(made.style, { left: percent(track.start, player), width: percent(track.end - track.start, player) });
  made.style.setProperty("--colour", colourOf(player.ownerOf(track)));
  return made;
}

function lane(player, owner, tracks) {
  const title = element("span", { dir: "auto" }, owner ? (tracks[0].person ?? "Unnamed") : "Others");
  const link = element("a", { href: owner ? `${home}/people/${owner}` : `${home}/` }, ...(owner ? [player.portraitOf(owner)] : []), title);
  if (owner) link.style.setProperty("--colour", colourOf(owner));
  const strip = element("div", { className: "strip" }, ...tracks.map((track) => bar(track, player)));
  strip.onclick = ({ clientX }) => {
    const { left, width } = strip.getBoundingClientRect();
    player.seek(((clientX - left) / width) * player.info.duration, player.isPlaying);
    player.screen.scrollIntoView({ block: "nearest" });
  };
  return element("div", { className: "lane" }, link, strip);
}

/** Draw the lanes of the player's tracks under its slider: named people first, each kind by screen time. */
export function drawLanes(player) {
  const owners = [...Map.groupBy(player.tracks.values(), (track) => player.ownerOf(track))].sort((a, b) => seconds(b[1]) - seconds(a[1]));
  const [named, unnamed] = [true, false].map((isNamed) => owners.filter(([, [track]]) => Boolean(track.person) === isNamed));
  const rest = unnamed.splice(UNNAMED_LANES).flatMap(([, own]) => own);
  player.controls.timeline.querySelector(".lanes").replaceChildren(...[...named, ...unnamed, ...(rest.length ? [[null, rest]] : [])].map((each) => lane(player, ...each)));
}
