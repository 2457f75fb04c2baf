// The Review pages, which ask one question at a time, answered by a key.
// The next question shows at once, while the answer is being saved.
import { facesIn } from "./api.js";
import "./app.js";
import { change, enqueue, page, refresh, shownAt, undo } from "./changes.js";
import { on, onKeys } from "./events.js";
import { showNotice } from "./notice.js";

const MOST_SKIPPED = 2000; // faces, as they go into the address
const steps = []; // each answer and skip on this page, with its question and its change's id
const undone = new Map(); // the steps that redo can bring back, by id
const answered = new Set(); // the questions whose answers are still on their way

const current = () => document.querySelector(".question");
const facesOf = (question) => [...question.querySelectorAll(".asked [data-play]")].map((face) => face.dataset.play);
const skipped = () => new URLSearchParams(location.search).get("skip")?.split(" ").filter(Boolean) ?? [];

function skipOnly(ids) {
  const address = new URL(location);
  address.searchParams.set("skip", ids.slice(-MOST_SKIPPED).join(" "));
  history.replaceState(null, "", address);
}

/** Show a question again, ahead of all others. */
function bringBack(question) {
  for (const each of document.querySelectorAll(".question")) each.removeAttribute("data-kept");
  document.querySelector("#questions").prepend(question);
}

function drop(step) {
  if (steps.includes(step)) steps.splice(steps.indexOf(step), 1);
}

function requestFor(question, name, isThem) {
  const { person, merged } = question.dataset;
  const { ids, besides } = facesIn(question.querySelector(".asked"));
  const shown = shownAt(question, ...[person, name, merged].filter(Boolean));
  if (merged && isThem) return ["rename", { old: merged, new: person, shown }];
  return ids.length ? ["label", { person: name ?? person, ids, ...(isThem ? { besides, move: true } : { not: true }), shown }] : null;
}

function answer(name, isThem) {
  const step = { question: current() };
  const request = requestFor(step.question, name, isThem);
  if (!request) return showNotice("Tick at least one face", { isProblem: true });
  const ifSaved = (id) => {
    step.id = id;
    answered.delete(step.question);
  };
  const ifFailed = () => {
    answered.delete(step.question);
    step.question.remove();
    drop(step);
  };
  answered.add(step.question);
  step.question.remove();
  // The questions that wait may be about the same faces.
  for (const each of document.querySelectorAll(".question")) if (facesOf(each).some((id) => facesOf(step.question).includes(id))) each.remove();
  steps.push(step);
  change(...request, { ifSaved, ifFailed });
}

function skip() {
  steps.push({ question: current(), isSkip: true });
  skipOnly([...skipped(), ...facesOf(current())]);
  current().remove();
  enqueue(refresh);
}

/** Return to the last question at once, so that the next key answers it, and undo its answer. */
function goBack() {
  const step = steps.pop();
  if (!step) return showNotice("You have answered nothing on this page. History has the other changes");
  bringBack(step.question);
  if (step.isSkip) skipOnly(skipped().filter((id) => !facesOf(step.question).includes(id)));
  enqueue(() => {
    undone.set(step.id, step);
    return step.id ? undo(step.id, () => step.question.remove()) : refresh();
  });
}

page.undoKey = goBack;
page.afterUndo = (id) => {
  const step = steps.find((each) => each.id === id);
  if (!step) return;
  drop(step);
  undone.set(id, step);
  bringBack(step.question);
};
page.afterRedo = (id) => {
  undone.get(id)?.question.remove();
  if (undone.has(id)) steps.push(undone.get(id));
};

// The question that the user is looking at stays, so a key never answers another.
page.prepare = (fresh) => {
  const known = new Set([...fresh.querySelectorAll("#names option")].map((each) => each.value));
  while (current() && ![current().dataset.person, current().dataset.merged].every((name) => !name || known.has(name))) current().remove();
  for (const each of document.querySelectorAll(".question")) each.toggleAttribute("data-kept", each === current());
  const taken = new Set([...skipped(), ...[...answered, current()].filter(Boolean).flatMap(facesOf)]);
  for (const each of fresh.querySelectorAll(".question")) if (facesOf(each).some((id) => taken.has(id))) each.remove();
};

const ifFree = (act) => () => (document.querySelector("dialog[open]") ? false : act());
const ifAsked = (act) => ifFree(() => (current() ? act() : false));
const [yes, no] = [true, false].map((isThem) => ifAsked(() => answer(null, isThem)));
const toggle = (number) => ifAsked(() => current().querySelectorAll(".tick")[number - 1]?.click());

on({ yes, no, skip, back: goBack, other: (_, { person }) => answer(person, true) });
onKeys({
  y: yes,
  n: no,
  s: ifAsked(skip),
  u: ifFree(goBack),
  ...Object.fromEntries([1, 2, 3, 4, 5, 6, 7, 8, 9].map((number) => [number, toggle(number)])),
});
