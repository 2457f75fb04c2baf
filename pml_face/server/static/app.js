// What every page has: menus, downloads, the search box and the viewer.
import { save } from "./api.js";
import { enqueue } from "./changes.js";
import { on, onKeys } from "./events.js";
import { sentence, showNotice } from "./notice.js";
import "./photo_search.js";
import "./viewer.js";

const GAP = 8; // pixels

/** Place a menu under its button, on the side that has more room. */
function placeMenu(menu) {
  const { left, right, bottom } = document.querySelector(`[popovertarget=${menu.id}]`).getBoundingClientRect();
  const { clientWidth: width, clientHeight: height } = document.documentElement;
  const isNarrow = width < 480;
  const side = left < width / 2 ? { left: `${isNarrow ? GAP : left}px`, right: "auto" } : { left: "auto", right: `${isNarrow ? GAP : width - right}px` };
  Object.assign(menu.style, side, { top: `${bottom + GAP / 2}px`, maxHeight: `${height - bottom - 2 * GAP}px` });
}

on({
  download({ dataset: { route } }) {
    showNotice("Making the file…", { stays: true });
    enqueue(async () => {
      const { name, warnings } = await save(route);
      showNotice([`Downloaded ${name}`, ...warnings].map(sentence).join(" "), { stays: warnings.length > 0 });
    });
  },
});
onKeys({ "/": () => document.querySelector("[type=search]").select() });

document.addEventListener("beforetoggle", ({ target }) => target.matches(".menu") && placeMenu(target), true);
// A file that cannot be read would show as the browser's broken picture.
document.addEventListener("error", ({ target }) => target.matches?.("img") && Object.assign(target.style, { opacity: 0 }), true);
document.addEventListener("load", ({ target }) => target.matches?.("img") && target.style.removeProperty("opacity"), true);
