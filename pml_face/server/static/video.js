// One video, with a lane for each person.
import { api, caption, clock, element, home } from "./api.js";
import { leaveFor, on, run } from "./app.js";
import { Player } from "./player.js";

const UNNAMED_LANES = 6; // the other groups share one

const seconds = (tracks) => tracks.reduce((sum, track) => sum + track.end - track.start, 0);

function lanesOf(tracks, people) {
  const byTime = (groups) => [...groups].sort((a, b) => seconds(b[1]) - seconds(a[1]));
  const named = byTime(Map.groupBy(tracks.filter((track) => track.person), (track) => track.person));
  const unnamed = byTime(Map.groupBy(tracks.filter((track) => !track.person), (track) => track.group));
  const idOf = new Map(people.map((each) => [each.person, each.id]));
  const rest = unnamed.splice(UNNAMED_LANES).flatMap(([, own]) => own);
  return [
    ...named.map(([name, own]) => [name, `/people/${idOf.get(name)}`, own]),
    ...unnamed.map(([group, own]) => [`Unnamed ${group}`, `/people/${group}`, own]),
    ...(rest.length ? [["Others", "/#page", rest]] : []),
  ];
}

function bar(track, player) {
  const title = `${caption(track) || "Unnamed"}, ${clock(track.start)} to ${clock(track.end)}`;
  const made = element("button", { title, className: track.person && !track.confirmed ? "guessed" : "" });
  made.style.left = `${(100 * track.start) / player.info.duration}%`;
  made.style.width = `${(100 * (track.end - track.start)) / player.info.duration}%`;
  made.style.setProperty("--colour", player.colour(track));
  made.onclick = () => {
    player.wanted = track.track;
    player.seek(track.start, true);
    player.screen.scrollIntoView({ block: "nearest" });
  };
  return made;
}

on({ remove: async ({ dataset }) => leaveFor("/videos", [(await api("remove", { videos: [dataset.video] })).summary]) });

run(async () => {
  const [holder, lanes] = document.querySelectorAll("#player, #lanes");
  const [player, people] = await Promise.all([Player.open(holder, holder.dataset.video), api("people?named=true")]);
  for (const [name, href, own] of lanesOf(player.tracks, people)) {
    const strip = element("div", { className: "strip" }, ...own.map((track) => bar(track, player)));
    lanes.append(element("div", { className: "lane" }, element("a", { href: home + href, textContent: name, dir: "auto" }), strip));
  }
  player.ontime = (time) => lanes.style.setProperty("--now", `${Math.min(100, (100 * time) / player.info.duration)}%`);
  player.seek(Number(location.hash.slice(1)) || 0, false);
});
