// Calling the server, and building elements. Text only ever goes in as text.

/** GET, or with a body POST. A failure is thrown with the server's own line. */
export async function call(route, body, signal) {
  const isJson = body && !(body instanceof FormData);
  const response = await fetch(route, {
    method: body ? "POST" : "GET",
    headers: isJson ? { "Content-Type": "application/json" } : {},
    body: isJson ? JSON.stringify(body) : body,
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not answer. Is pml-face serve still running?");
  });
  if (!response.ok) {
    const problem = await response.json().catch(() => ({ detail: "Something went wrong in the server." }));
    throw new Error(problem.detail);
  }
  return response;
}

export const api = async (route, body) => (await call(`/api/${route}`, body)).json();

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function clock(seconds) {
  const text = new Date(1000 * Math.floor(seconds)).toISOString().slice(11, 19);
  return text.replace(/^00:0?|^0/, "");
}

export const fileName = (path) => path.split(/[\\/]/).pop();

export const caption = (track) => (track.person ? track.person + (track.confirmed ? "" : "?") : "");
