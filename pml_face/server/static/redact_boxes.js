// The boxes that the user draws: where each is at a time, and the following of what is under them.
import { api } from "./api.js";

const ROUNDING = 1e-3; // seconds
const STEP = 5; // seconds that one request follows
const MOST_REMEMBERED = 2000;
const answers = new Map(); // so that a correction follows only the part that it changes

export const clamped = (share) => Math.min(Math.max(share, 0), 1);
export const isPending = (box) => box.held === null;
export const isPinned = (box) => !box.path.length;

/** Return a box's edges at a time, as the copy has them before the margin. */
export function edgesAt({ box, path }, time) {
  const next = path.findIndex(([at]) => at > time);
  if (next <= 0) return path.at(next)?.slice(1) ?? box;
  const [[from, ...before], [to, ...after]] = path.slice(next - 1, next + 1);
  return before.map((edge, n) => edge + ((after[n] - edge) * (time - from)) / (to - from));
}

/** Return whether a box covers the frame that is on screen from `time` to `until`. */
export const isInFrame = ({ start, end }, { time, until }) => start + ROUNDING < until && time < Math.max((end ?? Infinity) - ROUNDING, start + ROUNDING);

/** Return the parts of a box's time range in which it holds still, as it could not be followed. */
export function heldSpans({ held, start, end }) {
  const spans = (held ?? []).map(([from, to]) => ({ start: Math.max(from, start), end: Math.min(to, end ?? to) }));
  return spans.filter((span) => span.start < span.end);
}

/** Return the box pinned still at these edges. */
export const pinned = (box, edges) => ({ ...box, box: edges.map(clamped), path: [], placed: [], held: [] });

/** Return the box with a keyframe of the user's at this time, waiting to be followed from there. */
export function placed(box, time, edges) {
  const withKey = (rows) => [...rows.filter(([at]) => Math.abs(at - time) > ROUNDING), [time, ...edges]].sort((a, b) => a[0] - b[0]);
  return { ...box, box: edges.map(clamped), path: withKey(box.path), placed: withKey(box.placed), held: null };
}

/** Return the box with another `start` or `end`, waiting to be followed over it. */
export const retimed = (box, times) => ({ ...box, ...times, held: box.placed.length ? null : box.held });

/**
 * Follow a waiting box over its time range, and return it with its `path` and where it is `held`.
 *
 * Each of the user's keyframes is followed forwards up to the next, and backwards over what has no path yet.
 * `mayGoOn` gets the time that has been reached. Once it returns false, the rest is held.
 */
export async function followed(route, box, duration, mayGoOn) {
  const [path, held] = [[], []];
  let isLost = false;
  for (const [number, key] of box.placed.entries()) {
    const last = path.at(-1);
    const from = last?.[0] ?? Math.min(box.start, key[0]);
    const back = await leg(route, key, last && !isLost ? key[0] : from, mayGoOn);
    const earlier = back.rows.filter(([at]) => !last || at > from + 3 * ROUNDING).reverse();
    const resumed = (earlier[0] ?? key)[0];
    if (back.isLost && from < resumed) held.push([from, resumed]);
    // It jumps to the next keyframe, and does not slide there.
    if (last && resumed > from + 3 * ROUNDING) path.push([resumed - 2 * ROUNDING, ...last.slice(1)]);
    const next = box.placed[number + 1];
    const until = Math.max(key[0], next ? next[0] - 3 * ROUNDING : Math.min(box.end ?? duration, duration));
    const ahead = await leg(route, key, until, mayGoOn);
    path.push(...earlier, key, ...ahead.rows);
    isLost = ahead.isLost;
    if (isLost && !next) held.push([path.at(-1)[0], until]);
  }
  return { ...box, path, held };
}

/** Follow a keyframe toward a time. Return the further keyframes, nearest first, and whether it was lost on the way. */
async function leg(route, key, until, mayGoOn) {
  const [rows, sign] = [[], Math.sign(until - key[0])];
  for (let time = key[0]; time !== until; ) {
    if (!mayGoOn(time)) return { rows, isLost: true };
    const reach = Math.abs(until - time) > STEP ? time + sign * STEP : until;
    const [known, ...edges] = rows.at(-1) ?? key;
    const { path, is_lost: isLost } = await remembered(`${route}/follow`, { box: edges, time, until: reach });
    rows.push(...(sign > 0 ? path : path.toReversed()).filter(([at]) => sign * (at - known) > ROUNDING));
    const [reached] = rows.at(-1) ?? key;
    // A box that is lost just before a request's end may be found again in the next.
    if (isLost && (reach === until || Math.abs(reach - reached) > 1)) return { rows, isLost };
    time = isLost ? reached : reach;
  }
  return { rows, isLost: false };
}

async function remembered(route, body) {
  const key = JSON.stringify(body);
  if (answers.size > MOST_REMEMBERED) answers.clear();
  if (!answers.has(key)) answers.set(key, await api(route, body));
  return answers.get(key);
}
