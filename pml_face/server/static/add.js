// Adding a folder, and following its progress.
import { api, counted, element, home } from "./api.js";
import { on, say } from "./app.js";

const job = document.querySelector("#job");
let polling;

function show({ state, folder, steps, added, unchanged, pruned, problems }) {
  const line = (text, className = "") => element("p", { className }, text);
  const bar = ({ title, share }) => element("label", {}, title, element("progress", share === null ? {} : { value: share }));
  const faults = problems.map((problem) => line(problem, "problem"));
  if (state === "running") {
    job.replaceChildren(line(`Adding ${folder}…`), ...(steps.length ? steps : [{ title: "Starting", share: null }]).map(bar));
    clearTimeout(polling);
    polling = setTimeout(follow, 500);
  } else if (state === "done") {
    const summary = line(`Added ${counted(added, "video")}, and ${unchanged} were there already. `);
    if (pruned) summary.append(`Removed ${counted(pruned, "video")}. `);
    summary.append(element("a", { href: `${home}/` }, "See the people."));
    job.replaceChildren(summary, ...faults);
  } else if (state === "failed") {
    job.replaceChildren(...faults, line("The videos that were finished are kept. Mend the cause, and add the folder again."));
  }
}

function retry(error) {
  say(error.message, { isProblem: true, stays: false });
  polling = setTimeout(follow, 5000);
}

const follow = () => api("index").then(show, retry);

on({
  async add(_, { folder, exclude, prune }) {
    show(await api("index", { folder, exclude: [exclude.trim()].filter(Boolean), prune: Boolean(prune) }));
  },
});
follow();
