// The drawing of a box on a picture, by dragging the pointer or with the arrow keys.
import { showNotice } from "./notice.js";
import { place } from "./player.js";

const SMALLEST_BOX = 4; // pixels on the screen
const KEY_STEP = 0.01; // of the picture
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const clamped = (share) => Math.min(Math.max(share, 0), 1);

/**
 * Let the user draw a box on `screen`, whenever that has the class `drawing`.
 *
 * `sketch` shows the box meanwhile, and `onDrawn` gets it in fractions of the picture.
 */
export function drawBoxes(screen, sketch, onDrawn) {
  const show = (box) => Object.assign(place(sketch, box), { hidden: false });
  let keyed = [0.45, 0.4, 0.55, 0.6];

  screen.addEventListener("pointerdown", (start) => {
    if (!screen.matches(".drawing")) return;
    const { left, top, width, height } = screen.getBoundingClientRect();
    const pointOf = ({ clientX, clientY }) => [(clientX - left) / width, (clientY - top) / height].map(clamped);
    const boxTo = (event) => [Math.min, Math.max].flatMap((pick) => pointOf(event).map((n, axis) => pick(n, pointOf(start)[axis])));
    const done = new AbortController();
    const finish = (event) => {
      done.abort();
      const box = boxTo(event);
      sketch.hidden = Math.min((box[2] - box[0]) * width, (box[3] - box[1]) * height) < SMALLEST_BOX;
      if (sketch.hidden) showNotice("Drag from one corner of the face to the other");
      else onDrawn(box);
    };
    start.preventDefault();
    addEventListener("pointermove", (event) => show(boxTo(event)), { signal: done.signal });
    addEventListener("pointerup", finish, { signal: done.signal });
  });

  const onKey = (event) => {
    const arrow = ARROWS[event.key];
    if (!screen.matches(".drawing") || !(arrow || (event.key === "Enter" && !sketch.hidden))) return;
    event.preventDefault();
    if (!arrow) return onDrawn(keyed);
    const moved = keyed.map((edge, at) => clamped(edge + (event.shiftKey && at < 2 ? 0 : KEY_STEP * arrow[at % 2])));
    if (moved[2] - moved[0] > KEY_STEP && moved[3] - moved[1] > KEY_STEP) keyed = moved;
    show(keyed);
  };
  addEventListener("keydown", onKey, true);
}

export const BY_KEYS = "Or move one with the arrow keys, size it with Shift, and press Enter";
