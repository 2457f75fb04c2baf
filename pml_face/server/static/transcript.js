// The transcript beside the player, in which a line is played, given to a speaker or corrected.
import { change, lastChange, shownAt, spelling } from "./changes.js";
import { on } from "./events.js";

const editor = document.querySelector("#line-editor");
const wordsOf = (line) => line.querySelector(".words").textContent;
let editing;

/** Open the editor of a line, with this speaker and these words in its fields, and any reason why they were refused. */
function edit(line, typed, refusal = "") {
  const { person, text } = editor.firstElementChild.elements;
  editing = line;
  [person.value, text.value] = [typed.person, typed.text];
  editor.querySelector("[role=alert]").textContent = refusal;
  editor.showModal();
  person.select();
}

/** Save a line's words and then its speaker. If either is refused, the editor returns with what was typed. */
function save(form, typed) {
  const [line, name] = [editing, spelling(typed.person)];
  const person = name || line.person;
  const shown = shownAt(form, person);
  function ifFailed(refusal) {
    if (editor.open) return;
    delete editor.dataset.change; // the page is about to show how the line is now
    edit(line, typed, refusal);
  }
  function saveSpeaker() {
    line.text = typed.text;
    if (name !== line.person) change("label", { person, ids: [line.key], not: !name, shown }, { ifFailed });
  }
  editor.close();
  if (typed.text === line.text) saveSpeaker();
  else change("reword", { line: line.key, text: typed.text, shown }, { ifSaved: saveSpeaker, ifFailed });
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
      change("label", { person, ids: [key], shown: shownAt(button, person) });
    },
    "edit-line"(button) {
      const item = button.closest("li");
      const line = { ...item.dataset, text: wordsOf(item) };
      editor.dataset.change = lastChange();
      player.seek(Number(line.start), false);
      edit(line, line);
    },
    "save-line": save,
  });
}
