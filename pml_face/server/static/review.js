// One question at a time, answered by a key.
import { change, on, page } from "./app.js";

function answer(label) {
  const { person, tracks } = document.querySelector("#question").dataset;
  return change("label", { person, ids: tracks.split(" "), ...label });
}

on({
  yes: () => answer({}),
  no: () => answer({ not: true }),
  other: (_, { person }) => answer({ person }),
  skip() {
    const skipped = Number(new URLSearchParams(location.search).get("skip"));
    history.replaceState(null, "", `?skip=${skipped + 1}`);
    return page.refresh();
  },
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input") || document.querySelector("dialog[open]");
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  [...document.querySelectorAll("[data-key]")].find((b) => b.dataset.key === event.key.toLowerCase())?.click();
});
