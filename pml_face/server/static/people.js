// The list of people, and one person's page.
import { api, call, element } from "./api.js";
import { change, noticeOf, on, selected, showSelection } from "./app.js";

const owner = () => document.querySelector("#owner").dataset.person;

function leaveFor(address, notice) {
  sessionStorage.notice = JSON.stringify(notice);
  location.replace(address);
}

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
  async forget(_, { tracks }) {
    await api("forget", { person: owner(), tracks: Boolean(tracks) });
    leaveFor("/", ["They are forgotten"]);
  },
  async download({ dataset }) {
    const response = await call(`/api/export?${new URLSearchParams({ form: dataset.form, person: owner() })}`);
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    const link = element("a", { href: URL.createObjectURL(await response.blob()), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  },
  "select-all"(button) {
    const boxes = [...button.closest("section").querySelectorAll("input")];
    const wanted = !boxes.every((box) => box.checked);
    for (const box of boxes) box.checked = wanted;
    showSelection();
  },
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
