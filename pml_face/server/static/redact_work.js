// The line of the Redact page that says what is under way, and the polling of the server's jobs.
import { api } from "./api.js";
import { on } from "./events.js";
import { sentence } from "./notice.js";

const POLL = 400; // milliseconds
const ORDER = ["copy", "follow", "search", "result"]; // the first that has something to say is shown
const [text, bar, button] = document.querySelector("#work").children;
const lines = {};
let shown;

/**
 * Set or clear what one kind of work has to say.
 *
 * A line has `says`, and may have a `share` that is done or null, an `action` of a label and a function, and `isProblem`.
 */
export function showWork(kind, line) {
  lines[kind] = line;
  shown = ORDER.map((each) => lines[each]).find(Boolean) ?? { says: "" };
  const { says, share, action, isProblem } = shown;
  if (text.textContent !== (says && sentence(says))) text.textContent = says && sentence(says);
  text.className = isProblem ? "problem" : "";
  [bar.hidden, button.hidden, button.textContent] = [share === undefined, !action, action?.[0]];
  if (share === null) bar.removeAttribute("value");
  else bar.value = share ?? 0;
}

/** Show a job's progress until it has ended, and return its last status. It is "idle" if it was cancelled or replaced. */
export async function awaitJob(kind, route, status, says) {
  const action = ["Cancel", () => api(`${route}/cancel`, {})];
  let now = status;
  try {
    while (now.state === "running" && now.id === status.id) {
      showWork(kind, { says: says(now), share: now.share, action });
      await new Promise((resolve) => setTimeout(resolve, POLL));
      now = await api(route);
    }
  } finally {
    showWork(kind, null);
  }
  return now.id === status.id ? now : { state: "idle" };
}

on({ work: () => shown.action[1]() });
