// The drawing of a box on a picture by dragging the pointer.
import { showNotice } from "./app.js";
import { place } from "./player.js";

const SMALLEST_BOX = 4; // pixels on the screen

/**
 * Let the user drag out a box, from the pointerdown event `start`.
 *
 * `sketch` shows the box meanwhile, and `onDrawn` gets it in fractions of `screen`.
 */
export function dragBox(start, screen, sketch, onDrawn) {
  const { left, top, width, height } = screen.getBoundingClientRect();
  const pointOf = ({ clientX, clientY }) => [(clientX - left) / width, (clientY - top) / height].map((n) => Math.min(Math.max(n, 0), 1));
  const boxTo = (event) => [Math.min, Math.max].flatMap((pick) => pointOf(event).map((n, axis) => pick(n, pointOf(start)[axis])));
  const done = new AbortController();
  start.preventDefault();
  addEventListener("pointermove", (event) => Object.assign(place(sketch, boxTo(event)), { hidden: false }), { signal: done.signal });
  addEventListener(
    "pointerup",
    (event) => {
      done.abort();
      const box = boxTo(event);
      sketch.hidden = Math.min((box[2] - box[0]) * width, (box[3] - box[1]) * height) < SMALLEST_BOX;
      if (sketch.hidden) showNotice("Drag from one corner of the face to the other");
      else onDrawn(box);
    },
    { signal: done.signal },
  );
}
