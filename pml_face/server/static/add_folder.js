// The Add page, which browses for a folder, starts indexing it and shows the job's progress.
import { api, clock, counted, element, fileName, home } from "./api.js";
import "./app.js";
import { enqueue, refresh } from "./changes.js";
import { on } from "./events.js";

const [job, chooser, field] = ["#job", "#folders", "[name=folder]"].map((each) => document.querySelector(each));
const line = (text, className = "") => element("p", { className }, text);
const KEPT = "The files that were finished are kept, and adding the folder again goes on from there.";
const UNITS = { Photos: ["photo"], Speech: ["stretch of speech", "stretches of speech"] };
let polling;

function show({ state, folder, steps, added, unchanged, pruned, labels, heard, added_photos, problems, skipped, videos, finished, seconds_left }) {
  const list = (title, texts, className) => (texts.length ? [element("h2", {}, title), ...texts.map((text) => line(text, className))] : []);
  const faults = [...list("Problems", problems, "problem"), ...list("Skipped", skipped, "quiet")];
  const wasRunning = sessionStorage.isAdding;
  sessionStorage.isAdding = state === "running" ? "yes" : "";
  document.querySelector("[data-action=cancel]").hidden = state !== "running";
  if (state === "running") {
    const [all, one] = [steps[0], steps.at(-1)];
    const share = videos ? (finished + (one === all ? 0 : (one?.share ?? 0))) / videos : null;
    const count = videos ? `${finished} of ${counted(videos, ...(UNITS[all?.title] ?? ["video"]))} done` : "Looking for new files";
    const left = seconds_left === null ? "" : `, about ${clock(seconds_left)} left`;
    job.replaceChildren(line(`Adding ${folder}…`), element("progress", share === null ? {} : { value: share }), line(count + left, "quiet"));
    polling = setTimeout(pollJob, 500);
  } else if (state === "done") {
    const kinds = [added > added_photos ? counted(added - added_photos, "video") : "", added_photos ? counted(added_photos, "photo") : ""];
    const summary = line(`${added ? `Added ${kinds.filter(Boolean).join(" and ")}` : "Nothing was added"}${unchanged ? `; the archive had ${unchanged} already` : ""}. `);
    if (pruned) summary.append(`Removed ${counted(pruned, "file")}. `);
    if (labels) summary.append(`Read ${counted(labels, "name")} from XMP. `);
    if (heard) summary.append(`Listened to ${counted(heard, "video")}. `);
    summary.append(element("a", { href: `${home}/` }, "See the people."));
    job.replaceChildren(summary, ...faults);
    if (wasRunning) enqueue(refresh);
  } else if (state !== "idle" || wasRunning) {
    const cause = { cancelled: "Cancelled.", failed: "Adding has failed.", idle: "Adding ended when pml-face was stopped." }[state];
    job.replaceChildren(...faults, line(`${cause} ${KEPT}`));
  }
}

function showPollError(error) {
  document.querySelector("[data-action=cancel]").hidden = true;
  job.replaceChildren(line(error.message, "problem"), line(sessionStorage.isAdding ? KEPT : ""));
  polling = setTimeout(pollJob, 2000);
}

function pollJob() {
  clearTimeout(polling);
  return api("index").then(show, showPollError);
}

async function browse(within) {
  const { parent, folders } = await api(`folders?${new URLSearchParams({ within })}`);
  const choice = (path, text, isUp = false) => {
    const button = document.querySelector("#folder").content.firstElementChild.cloneNode(true);
    button.classList.toggle("up", isUp);
    button.lastElementChild.textContent = button.title = text;
    button.onclick = ({ detail }) => enqueue(() => browse(path).then(() => detail || chooser.firstElementChild.focus()));
    return button;
  };
  field.value = within;
  chooser.replaceChildren(...(within ? [choice(parent ?? "", "Up", true)] : []), ...folders.map((path) => choice(path, within ? fileName(path) : path)));
}

on({
  add(form, { folder, exclude, prune, frames, speech, audio_stream }) {
    const patterns = { exclude: [exclude.trim()].filter(Boolean), include: new FormData(form).getAll("include") };
    const options = { prune: Boolean(prune), frames: Boolean(frames), speech: Boolean(speech), audio_stream: speech && audio_stream ? Number(audio_stream) : null };
    enqueue(() => api("index", { folder, ...patterns, ...options }).then(pollJob).then(() => job.scrollIntoView({ block: "nearest" })));
  },
  cancel: () => enqueue(() => api("index/cancel", {})),
});
if (field) enqueue(() => browse(""));
pollJob();
