// One question at a time, answered by a key.
import { change, on, page, say } from "./app.js";

const steps = []; // how to take back each answer or skip of this page

async function answer(label) {
  const { person, tracks } = document.querySelector("#question").dataset;
  const { id } = await change("label", { person, ids: tracks.split(" "), ...label });
  steps.push(() => change("undo", { id }));
}

function move(by) {
  const skipped = Number(new URLSearchParams(location.search).get("skip"));
  history.replaceState(null, "", `?skip=${skipped + by}`);
  return page.refresh();
}

on({
  yes: () => answer({}),
  no: () => answer({ not: true }),
  other: (_, { person }) => answer({ person }),
  skip() {
    steps.push(() => move(-1));
    return move(1);
  },
  undo: () => (steps.length ? steps.pop()() : say("There is no answer here to undo")),
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input") || document.querySelector("dialog[open]");
  if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  [...document.querySelectorAll("[data-key]")].find((b) => b.dataset.key === event.key.toLowerCase())?.click();
});
