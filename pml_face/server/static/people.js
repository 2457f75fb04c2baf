// The list of people, and one person's page.
import { api, counted, element, home, save } from "./api.js";
import { change, leaveFor, noticeOf, on, runInTurn, selected, showSelection } from "./app.js";

const owner = () => document.querySelector("#owner").dataset.person;

async function leaveForPerson(name, done) {
  const spelling = name.normalize().trim().split(/\s+/).join(" ");
  const person = (await api("people?named=true")).find((each) => each.person === spelling);
  leaveFor(person ? `/people/${person.id}` : "/", noticeOf(done));
}

on({
  async name(form, { person }) {
    if (!form.isConnected) return; // its group has been named meanwhile
    const label = { person, ids: [form.dataset.id] };
    if (form.closest("#owner")) return leaveForPerson(person, await api("label", label));
    const fields = () => [...document.querySelectorAll(".card input")];
    const place = fields().indexOf(form.elements.person);
    await change("label", label);
    form.reset();
    const isIdle = document.activeElement === document.body;
    if (isIdle && matchMedia("(pointer: fine)").matches) fields()[place]?.focus({ preventScroll: true });
  },
  confirm: () => change("label", { person: owner(), ids: selected() }),
  reject: () => change("label", { person: owner(), ids: selected(), not: true }),
  move: (_, { person }) => change("label", { person, ids: selected() }),
  rename: async (_, { person }) => leaveForPerson(person, await api("rename", { old: owner(), new: person })),
  ignore: () => change("ignore", { ids: selected() }),
  "ignore-all": async (button) => leaveFor("/", noticeOf(await api("ignore", { ids: [button.form.dataset.id] }))),
  async forget(form, { tracks }) {
    const ids = new FormData(form).getAll("near");
    const done = [await api("forget", { person: owner(), tracks: Boolean(tracks) })];
    if (ids.length) done.push(await api("erase", { ids }));
    leaveFor("/", [done.map((each) => each.summary).join(". "), { stays: true }]);
  },
  download: ({ dataset }) => save(`export?${new URLSearchParams({ form: dataset.form, person: owner() })}`),
  "select-all"(button) {
    const boxes = [...button.closest("section").querySelectorAll("input")];
    const wanted = !boxes.every((box) => box.checked);
    for (const box of boxes) box.checked = wanted;
    showSelection();
  },
});

/** Show the faces that would go, and the near misses to choose from. */
async function previewErasure(withTracks) {
  const holder = document.querySelector("#erasure");
  holder.replaceChildren();
  if (!withTracks) return;
  const { summary, erased, near_misses } = await api("forget", { person: owner(), tracks: true, dry_run: true });
  const face = ({ track }) => element("img", { src: `${home}/api/thumbnails/${track}`, alt: track, loading: "lazy" });
  const choice = (each) => element("label", {}, face(each), element("input", { type: "checkbox", name: "near", value: each.track }));
  const row = (text, faces) => [element("p", {}, text), element("div", { className: "erasure" }, ...faces)];
  holder.append(...row(`${summary}:`, erased.map(face)));
  if (!near_misses.length) return;
  holder.append(...row(`${counted(near_misses.length, "near miss", "near misses")} would stay. Tick those that should go too:`, near_misses.map(choice)));
}

document.addEventListener("change", ({ target }) => {
  if (target.name === "tracks") runInTurn(() => previewErasure(target.value));
});

// A click with Shift selects all the faces since the last click.
let last;
document.addEventListener("click", ({ target, shiftKey }) => {
  if (!target.matches(".faces input")) return;
  const boxes = [...document.querySelectorAll(".faces input")];
  const [from, to] = [boxes.indexOf(last), boxes.indexOf(target)].sort((a, b) => a - b);
  if (shiftKey && from >= 0) for (const box of boxes.slice(from, to + 1)) box.checked = target.checked;
  last = target;
});
