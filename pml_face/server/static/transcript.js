// The transcript beside the player. A click on a line seeks to it.
import { api, caption, clock, element } from "./api.js";
import { colourOf } from "./player.js";

/** The list of a video's lines of speech, which scrolls with its player. */
export class Transcript {
  constructor(list, player) {
    Object.assign(this, { list, player, lines: [] });
  }

  /** Fetch the lines again, with their speakers' current names. */
  async reload() {
    this.lines = this.player.info.is_photo ? [] : await api(`transcript?video=${this.player.info.id}`);
    const place = this.list.scrollTop;
    this.list.replaceChildren(...this.lines.map((line) => this.item(line)));
    this.list.hidden = !this.lines.length;
    this.list.scrollTop = place;
    this.current = undefined;
    this.follow(this.player.time);
  }

  item(line) {
    const speaker = element("b", { dir: "auto", textContent: caption(line) || (line.track ? "Unnamed" : "") });
    const time = element("span", { className: "quiet", textContent: clock(line.start) });
    const button = element("button", { type: "button" }, time, speaker, element("span", { dir: "auto", textContent: line.text }));
    button.onclick = () => this.player.seek(line.start, this.player.isPlaying);
    if (line.track) button.style.setProperty("--colour", colourOf(this.player.ownerOf(line)));
    return element("li", {}, button);
  }

  /** Highlight the line that is being spoken, and keep it in view unless the pointer is over the list. */
  follow(time) {
    const item = this.list.children[this.lines.findLastIndex(({ start, end }) => start <= time && time < end)];
    if (item === this.current) return;
    this.current?.removeAttribute("aria-current");
    this.current = item;
    item?.setAttribute("aria-current", "true");
    if (item && !this.list.matches(":hover")) this.list.scrollTop = item.offsetTop - this.list.clientHeight / 3;
  }
}
