// Functions that call the server's API, build elements and format text. Text is never parsed as HTML.

/** The secret path prefix of the app's URLs. A URL without it is redirected there. */
export const home = new URL("..", import.meta.url).pathname.slice(0, -1);
localStorage.home = home;

/**
 * Send a GET request, or a POST if there is a body, and return the response.
 *
 * A failure is thrown as an Error with the server's message and status.
 */
export async function call(route, body, signal) {
  const isJson = body && !(body instanceof FormData);
  const response = await fetch(route, {
    method: body ? "POST" : "GET",
    headers: { "X-Last-Restore": document.body.dataset.lastRestore, ...(isJson && { "Content-Type": "application/json" }) },
    body: isJson ? JSON.stringify(body) : body,
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : Object.assign(new Error("pml-face does not answer. Is it still running?"), { status: 0 });
  });
  if (!response.ok) {
    const problem = await response.json().catch(() => ({ detail: "Something went wrong in pml-face." }));
    throw Object.assign(new Error(problem.detail), { status: response.status, effects: problem.effects });
  }
  return response;
}

/** Call an API route, and return its JSON. */
export const api = async (route, body) => (await call(`${home}/api/${route}`, body)).json();

/** Save the response of an API route as a download, and return its name and the server's warnings. */
export async function save(route) {
  const response = await call(`${home}/api/${route}`);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const link = element("a", { href: URL.createObjectURL(await response.blob()), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  return { name, warnings: JSON.parse(response.headers.get("X-Warnings")) };
}

export const counted = (count, noun, plural = `${noun}s`) => `${count} ${count === 1 ? noun : plural}`;

/** Return a new element with these properties and children. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Return seconds as m:ss, with hours if there are any. */
export function clock(seconds) {
  const hours = Math.floor(seconds / 3600);
  const rest = new Date(1000 * Math.floor(seconds)).toISOString().slice(14, 19);
  return hours ? `${hours}:${rest}` : rest.replace(/^0/, "");
}

export const fileName = (path) => path.split(/[\\/]/).pop();

/** Return the tracks of the faces in an element: those that are ticked or have no tick as `ids`, and the others as `besides`. */
export function facesIn(holder) {
  const tracks = (selector) => [...holder.querySelectorAll(`${selector} [data-play]`)].map((face) => face.dataset.play);
  return { ids: tracks("figure:not(:has(.tick:not(:checked)))"), besides: tracks("figure:has(.tick:not(:checked))") };
}

/** Return a track's name, with a question mark if it is a guess, or "" if it has none. */
export const caption = (track) => (track.person ? track.person + (track.confirmed ? "" : "?") : "");
