// The Review page, which asks one question at a time, answered by a key.
// The next question shows at once, while the answer is being saved.
import { change, enqueue, on, onKeys, page, refresh, showNotice, shownAt, undoLast } from "./app.js";
import "./moment_dialog.js";

const MOST_SKIPPED = 2000; // faces, as they go into the address
const steps = []; // for each answer null, and for each skip its question
const answered = new Set(); // faces whose answers are still on their way
let isPinned = true;

const current = () => document.querySelector(".question");
const facesOf = (question, which = "input") => [...question.querySelectorAll(`.asked ${which}`)].map((box) => box.value);
const skipped = () => new URLSearchParams(location.search).get("skip")?.split(" ").filter(Boolean) ?? [];
const skipOnly = (ids) => history.replaceState(null, "", `?${new URLSearchParams({ skip: ids.slice(-MOST_SKIPPED).join(" ") })}`);
const startOver = () => {
  isPinned = false;
};

function answer(person, isThem) {
  const question = current();
  const [all, ids] = [facesOf(question), facesOf(question, ":checked")];
  if (!ids.length) return showNotice("Tick at least one face", true);
  const asked = question.dataset.person;
  const said = isThem ? { besides: all.filter((id) => !ids.includes(id)), move: true } : { not: true };
  const shown = shownAt(question, person ?? asked);
  shown.people[question.dataset.personId] = asked;
  const saved = () => all.forEach((id) => void answered.delete(id));
  for (const id of all) answered.add(id);
  question.remove();
  steps.push(null);
  change("label", { person: person ?? asked, ids, ...said, shown }, { ifSaved: saved, ifFailed: () => startOver(saved()) });
}

function skip() {
  steps.push(current());
  skipOnly([...skipped(), ...facesOf(current())]);
  current().remove();
  enqueue(refresh);
}

page.afterUndo = startOver;

function goBack() {
  const question = steps.pop();
  if (!question) return undoLast(startOver);
  skipOnly(skipped().filter((id) => !facesOf(question).includes(id)));
  document.querySelector("#questions").prepend(question);
  showNotice("Went back to the question that you skipped");
  enqueue(refresh);
}

// The question that the user is looking at stays, so a key never answers another.
page.carryOver = (fresh) => {
  const pinned = isPinned && current();
  const taken = new Set([...answered, ...skipped(), ...(pinned ? facesOf(pinned) : [])]);
  for (const each of fresh.querySelectorAll(".question")) if (facesOf(each).some((id) => taken.has(id))) each.remove();
  if (pinned) fresh.querySelector("#questions").prepend(pinned);
  isPinned = true;
};

const ifAsked = (act) => () => (current() && !document.querySelector("dialog[open]") ? act() : false);
const [yes, no] = [true, false].map((isThem) => ifAsked(() => answer(null, isThem)));
const toggle = (number) => ifAsked(() => current().querySelectorAll(".asked input")[number - 1]?.click());

on({ yes, no, skip, back: goBack, other: (_, { person }) => answer(person, true) });
onKeys({
  y: yes,
  n: no,
  s: ifAsked(skip),
  u: goBack,
  ...Object.fromEntries([1, 2, 3, 4, 5, 6, 7, 8, 9].map((number) => [number, toggle(number)])),
});
