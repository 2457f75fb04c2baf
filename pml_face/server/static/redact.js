// The Redact page, an editor of covers. It searches once, plans again after each edit, and renders only for Download.
import { api, clock, element, home } from "./api.js";
import "./app.js";
import { enqueue, page, refresh } from "./changes.js";
import { isTyping, keyOf, on, onKeys } from "./events.js";
import { showNotice } from "./notice.js";
import { followed, isPending } from "./redact_boxes.js";
import { Edits } from "./redact_edits.js";
import { connectInspector, onPress, select, showSelection } from "./redact_inspector.js";
import { Preview } from "./redact_preview.js";
import { listEdits, showReview } from "./redact_review.js";
import { awaitJob, showWork } from "./redact_work.js";

const CONFLICT = 409;
const READY = "Check all of it before you publish it. A face can be missed, and voices, bodies, clothes and captions can identify people too";
const NAMES_CHANGED = "The archive's names or faces have changed";
const STEPS = { Searching: "Searching every frame for faces…", Following: "Following the heads…", Writing: "Writing the copy…", Checking: "Checking the copy for missed faces…" };
const $ = (selector) => document.querySelector(selector);
const [holder, form] = [$("#player"), $("#choices")];
const { video, margin: usualMargin, name: copyName } = holder.dataset;
const route = `videos/${video}/redaction`;
const edits = new Edits(route, showEdits, showSaved);
let preview;
let plan; // the latest, with the `edits` that it is of
let copy; // the finished job, with the `edits` that it is of
let searching, planning, following, copying; // promises, while that work is under way

const isPlanned = (value) => ["keep", "hide", "shape", "margin", "add", "decisions"].every((key) => plan?.edits[key] === value[key]);

/** Return whether a job is for this file and the edits as they are now, whichever tab has started it. */
function isOurs(job) {
  const inOrder = (key, value) => {
    if (key === "keep" || key === "hide") return value.toSorted();
    return value?.constructor === Object ? Object.entries(value).map(([name, each]) => [name, inOrder(name, each)]).sort(([a], [b]) => (a < b ? -1 : 1)) : value;
  };
  return job.video === video && JSON.stringify(job.asked, inOrder) === JSON.stringify(edits.value, inOrder);
}

function showSaved() {
  $("#saved").textContent = edits.isSaved ? "Saved" : edits.hasFailed ? "Not saved" : "Saving…";
  $("#saved").classList.toggle("problem", !edits.isSaved && Boolean(edits.hasFailed));
}

function showForm() {
  const { keep, hide, shape, style, mute, margin } = edits.value;
  const { mode, ...fields } = Object.fromEntries(["mode", "shape", "style", "margin", "mute"].map((name) => [name, form.elements[name]]));
  if (mode && keep.length + hide.length) mode.value = keep.length ? "keep" : "hide";
  for (const tick of form.querySelectorAll("[name=person]")) tick.checked = (keep.length ? keep : hide).includes(tick.value);
  [fields.shape.value, fields.style.value, fields.margin.value] = [shape, style, margin ?? usualMargin];
  if (fields.mute) fields.mute.checked = mute;
  showMargin();
}

function showMargin() {
  $("#margin").textContent = form.elements.margin.ariaValueText = `${Math.round(100 * form.elements.margin.value)}%`;
}

function onChoice({ target }) {
  const ticked = new FormData(form).getAll("person");
  // Ticks that meant "hide" must not come to mean "keep".
  if (target.name === "mode") edits.change({ keep: [], hide: [] });
  else if (target.name === "person") edits.change({ keep: [], hide: [], [form.elements.mode.value]: ticked });
  else edits.change({ [target.name]: { mute: target.checked, margin: Number(target.value) }[target.name] ?? target.value });
}

/** Bring the whole page up to date with the edits, and start the work that they need. */
function showEdits() {
  if (preview.edits?.mute !== edits.value.mute) preview.video.muted = edits.value.mute;
  preview.show({ edits: { ...edits.value, margin: edits.value.margin ?? Number(usualMargin) } });
  [$("[data-action=undo-edit]").disabled, $("[data-action=redo-edit]").disabled] = [!edits.past.length, !edits.future.length];
  showSaved();
  showForm();
  showSelection();
  listEdits(preview, edits, select);
  showFindings();
  following ??= followBoxes().finally(() => {
    following = null;
  });
  if (plan && !isPlanned(edits.value)) replan();
}

/** Show who is visible and what is doubtful: in the copy if that is of these edits, and otherwise in the plan. */
function showFindings() {
  showReview(preview, (copy?.edits === edits.value ? copy : plan) ?? { visible: [], doubts: [] }, edits.value.add);
}

/** Follow each box that waits for it, one after another. */
async function followBoxes() {
  for (let box = edits.value.add.find(isPending); box; box = edits.value.add.find(isPending)) {
    const [waiting, { duration }, stop] = [box, preview.info, new AbortController()];
    const mayGoOn = (time) => {
      const says = `Following box ${edits.value.add.indexOf(waiting) + 1} at ${clock(time)}…`;
      if (!edits.value.add.includes(waiting)) stop.abort();
      else showWork("follow", { says, share: null, action: ["Stop", () => stop.abort()] });
      return !stop.signal.aborted;
    };
    const done = await followed(route, waiting, duration, mayGoOn).catch((error) => {
      showNotice(`The box could not be followed: ${error.message}`, { isProblem: true });
      return { ...waiting, held: [[waiting.start, waiting.end ?? duration]] };
    });
    if (edits.value.add.includes(waiting)) edits.amendBox(waiting, done);
    showWork("follow", null);
  }
}

/** Search the file, unless the server has a current search, and then show its plan. */
function search(why = "") {
  async function run() {
    [plan, copy] = [null, null];
    preview.setPlan(null);
    select(null);
    showFindings();
    showWork("result", null);
    const other = await api("redaction/search");
    if (other.video !== video) await awaitJob("search", "redaction/search", other, () => "Waiting for the search of another file…");
    const status = await awaitJob("search", "redaction/search", await api(`${route}/search`, {}), ({ step }) => why + (STEPS[step.split(" ")[0]] ?? "Recognising people…"));
    if (status.state !== "done") throw new Error(status.problem ?? (status.state === "stale" ? `${NAMES_CHANGED} during the search` : "The search was cancelled"));
    await makePlan();
  }
  searching ??= run()
    .catch(({ message }) => showWork("result", { says: message, isProblem: true, action: ["Search again", () => search()] }))
    .finally(() => {
      searching = null;
    });
  return searching;
}

/** Plan until the plan is of the latest edits. */
async function makePlan() {
  do {
    const asked = edits.value;
    // A box that is still being followed is not doubtful yet.
    const made = await api(`${route}/plan`, { ...asked, add: asked.add.map((box) => ({ ...box, held: box.held ?? [] })) });
    if (preview.selected?.state && !isPlanned(asked)) select(null); // its stretch may be another now
    plan = { ...made, edits: asked };
    preview.setPlan(plan);
    showFindings();
  } while (!isPlanned(edits.value));
  showWork("result", { says: READY });
}

/** Plan again. If the archive has changed, load its names and search again. */
function replan() {
  async function recover({ status, message }) {
    if (status !== CONFLICT) return showWork("result", { says: `The picture lacks your last edits: ${message}`, isProblem: true, action: ["Try again", () => enqueue(catchUp)] });
    plan = null;
    await enqueue(refresh);
    search(`${NAMES_CHANGED}, or pml-face was started anew. `);
  }
  planning ??= makePlan()
    .catch(recover)
    .finally(() => {
      planning = null;
    });
  return planning;
}

/** Return the copy of the edits as they are now, or throw the reason why there is none. */
async function makeCopy() {
  showWork("copy", searching || following ? null : { says: "Starting the copy…", share: null });
  if (searching || following) showNotice(`The download starts once ${searching ? "the search is done" : "the boxes have been followed"}`);
  await Promise.all([searching, following, enqueue(() => {})]);
  if (!plan) throw new Error("the faces have not been searched for yet");
  await replan();
  if (!plan) throw new Error(`${NAMES_CHANGED.toLowerCase()}. Check the new covers, and then download`);
  const latest = await api("redaction");
  return awaitCopy(["running", "done"].includes(latest.state) && isOurs(latest) ? latest : await api(route, edits.value));
}

async function awaitCopy(started) {
  const status = await awaitJob("copy", "redaction", started, ({ step }) => STEPS[step.split(" ")[0]] ?? "Starting the copy…");
  if (status.state === "stale") replan();
  if (status.state !== "done") throw new Error(status.problem ?? (status.state === "stale" ? `${NAMES_CHANGED.toLowerCase()} meanwhile` : "it was cancelled"));
  if (!isOurs(status)) throw new Error("you have made an edit meanwhile. Download again to have it in the copy");
  return { ...status, edits: edits.value };
}

/** Save the copy that `make` returns, or say why there is none. */
function download(make) {
  async function run() {
    copy = await make();
    showFindings();
    element("a", { href: `${home}/api/redaction/${copy.id}`, download: copyName }).click();
    const isChecked = plan && JSON.stringify(copy.doubts) !== JSON.stringify(plan.doubts);
    showNotice(`Downloaded ${copyName}${isChecked ? ". The check of the copy has added to the doubtful moments, so look at them" : ""}`, { stays: isChecked });
    enqueue(catchUp); // which also shows the covers that the check has added
  }
  if (copying) return showNotice("The copy is on its way");
  copying = run()
    .catch(({ message }) => showNotice(`Nothing was downloaded: ${message}`, { isProblem: true }))
    .finally(() => {
      copying = null;
      showWork("copy", null);
    });
}

function toggleSeeThrough() {
  preview.show({ isSeeThrough: !preview.isSeeThrough });
  $("[data-action=see-through]").ariaPressed = preview.screen.classList.toggle("see-through");
}

/** Here Ctrl+Z takes back an edit, and no change of the archive's history. */
function onUndoKey(event) {
  const key = (event.ctrlKey || event.metaKey) && keyOf(event);
  if (key !== "z" && key !== "y") return;
  event.stopPropagation();
  if (isTyping(event) && event.target.tagName !== "SELECT") return;
  event.preventDefault();
  if (key === "z" && !event.shiftKey) edits.undo();
  else edits.redo();
}

/** Save what could not be saved, and catch up with what other tabs and programs have done. */
async function catchUp() {
  await edits.sync();
  showForm();
  if (plan) replan();
}

enqueue(async () => {
  preview = await Preview.open(holder, video, { onpress: onPress, onplanlost: replan });
  connectInspector(preview, edits);
  await edits.sync();
  on({ "download-copy": () => download(makeCopy), "undo-edit": () => edits.undo(), "redo-edit": () => edits.redo(), "see-through": toggleSeeThrough });
  onKeys({ x: toggleSeeThrough });
  addEventListener("keydown", onUndoKey, true);
  addEventListener("focus", () => enqueue(catchUp));
  Object.assign(form, { onchange: onChoice, oninput: showMargin, onsubmit: () => false });
  page.draw = catchUp;
  search();
  // A reload does not lose a copy that is being made.
  const latest = await api("redaction");
  if (latest.state === "running" && isOurs(latest)) download(() => awaitCopy(latest));
});
