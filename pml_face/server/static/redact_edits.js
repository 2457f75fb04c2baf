// The edits of one file's redaction, their undo and redo, and their saving in the archive.
import { api } from "./api.js";
import { enqueue } from "./changes.js";
import { showNotice } from "./notice.js";

const MOST_UNDONE = 200;
const OUT_OF_DATE = [404, 409]; // the statuses of a save with a stale name or version

/** A file's edits. `value` is never changed in place, so its parts can be compared by identity. */
export class Edits {
  past = [];
  future = [];

  /** `onchange` runs whenever `value` changes, and `onsave` whenever it has been saved or could not be. */
  constructor(route, onchange, onsave) {
    Object.assign(this, { route: `${route}/edits`, onchange, onsave });
    addEventListener("beforeunload", (event) => this.isSaved || event.preventDefault());
  }

  get isSaved() {
    return this.value === this.saved;
  }

  /** Replace some fields, as one step for undo. */
  change(fields) {
    [this.past, this.future] = [[...this.past.slice(-MOST_UNDONE), this.value], []];
    this.set({ ...this.value, ...fields });
  }

  /** Put `fresh` in the place of the box `old`, also in the steps for undo, as this is no step of the user's. */
  amendBox(old, fresh) {
    const amended = (value) => (value.add.includes(old) ? { ...value, add: value.add.with(value.add.indexOf(old), fresh) } : value);
    [this.past, this.future] = [this.past.map(amended), this.future.map(amended)];
    this.set(amended(this.value));
  }

  undo() {
    this.step(this.past, this.future, "There is no edit to undo");
  }

  redo() {
    this.step(this.future, this.past, "There is no edit to redo");
  }

  step(from, to, refusal) {
    showNotice(from.length ? "" : refusal);
    if (!from.length) return;
    to.push(this.value);
    this.set(from.pop());
  }

  set(value) {
    this.value = value;
    this.onchange();
    enqueue(() => this.save());
  }

  /** Take over what another tab or a rename has done to the saved edits. Call it within the queue. */
  async sync() {
    if (!this.isSaved) return this.save();
    const [before, stored] = [this.value, await api(this.route)];
    if (stored.version === this.version || this.value !== before) return;
    if (before) showNotice("These edits or their names were changed elsewhere. The page shows them as they are now");
    this.adopt(stored);
  }

  adopt({ edits, version }) {
    Object.assign(this, { value: edits, saved: edits, version, past: [], future: [], hasFailed: false });
    this.onchange();
  }

  async save() {
    if (this.isSaved) return;
    const edits = this.value;
    try {
      const { version } = await api(this.route, { edits, version: this.version });
      Object.assign(this, { saved: edits, version, hasFailed: false });
    } catch (error) {
      this.hasFailed = true;
      if (!OUT_OF_DATE.includes(error.status)) throw Object.assign(error, { message: `Your edits are not saved: ${error.message}` });
      this.adopt(await api(this.route));
      throw new Error("Your last edit was not saved, as these edits or their names were changed elsewhere. The page shows them as they are now");
    } finally {
      this.onsave();
    }
  }
}
