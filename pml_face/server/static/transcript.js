// The transcript beside the player, in which a line is played, given to a speaker or corrected.
import { change, lastChange, shownAt, spelling } from "./changes.js";
import { on } from "./events.js";

const editor = document.querySelector("#line-editor");
const wordsOf = (line) => line.querySelector(".words").textContent;
let editing;

function give(line, person, origin, more = {}) {
  change("label", { person, ids: [line], ...more, shown: shownAt(origin, person) });
}

/** Highlight the line that is being spoken, and keep it in view unless the user is in the list. */
export function followTranscript(time) {
  const list = document.querySelector("#transcript ol");
  if (!list) return;
  const line = [...list.children].findLast(({ dataset }) => dataset.start <= time && time < dataset.end);
  const former = list.querySelector("[aria-current]");
  if (line === former) return;
  former?.removeAttribute("aria-current");
  line?.setAttribute("aria-current", "true");
  if (line && !list.matches(":hover, :focus-within")) list.scrollTop = line.offsetTop - list.clientHeight / 3;
}

/** Let the transcript's buttons work, with this player. */
export function connectTranscript(player) {
  on({
    "go-to-line": (button) => player.seek(Number(button.closest("li").dataset.start), player.isPlaying),
    "confirm-line"(button) {
      const { key, person } = button.closest("li").dataset;
      give(key, person, button);
    },
    "edit-line"(button) {
      const line = button.closest("li");
      const { person, text } = editor.firstElementChild.elements;
      editing = { ...line.dataset, text: wordsOf(line) };
      [person.value, text.value, editor.dataset.change] = [editing.person, editing.text, lastChange()];
      player.seek(Number(editing.start), false);
      editor.showModal();
      person.select();
    },
    "save-line"(form, { person, text }) {
      const [name, isReworded] = [spelling(person), text !== editing.text];
      editor.close();
      if (isReworded) change("reword", { line: editing.key, text, shown: shownAt(form) });
      if (name && name !== editing.person) give(editing.key, name, form);
      else if (!name && editing.person) give(editing.key, editing.person, form, { not: true });
    },
  });
}
