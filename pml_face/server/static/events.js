// The dispatch of clicks, forms and keys to the handlers that the pages register.
const actions = {};

/** Register handlers for buttons and forms, by their `data-action`. They run during the event itself. */
export const on = (handlers) => Object.assign(actions, handlers);

/** Return a key event's letter or digit. On a layout without Latin letters, go by the key's position. */
export function keyOf(event) {
  const place = event.code.match(/^(?:Key|Digit|Numpad)(\w)$/)?.[1].toLowerCase();
  return /^[a-z]$/i.test(event.key) ? event.key.toLowerCase() : (place ?? event.key);
}

export const isTyping = ({ target }) => target.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=range])");

/** Register keyboard shortcuts by key name. They are off while the user is typing, and a handler declines with false. */
export function onKeys(handlers, mayRepeat = () => false) {
  document.addEventListener("keydown", (event) => {
    const key = keyOf(event);
    if (event.defaultPrevented || isTyping(event) || event.ctrlKey || event.metaKey || event.altKey || !handlers[key]) return;
    if (event.repeat && !mayRepeat(key)) return;
    if (handlers[key](event) !== false) event.preventDefault();
  });
}

document.addEventListener("click", ({ target, detail }) => {
  const button = target.closest("button[data-action]");
  button?.closest("[popover]")?.hidePopover();
  // After a click, Space must not press that button again.
  if (detail && document.activeElement.matches("button") && !target.closest("[popovertarget]")) document.activeElement.blur();
  // The second half of a double click would meet whatever has come in the first one's place.
  if (button && (detail < 2 || button.closest("#viewer"))) actions[button.dataset.action](button);
});
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.action) return;
  event.preventDefault();
  actions[form.dataset.action](form, Object.fromEntries(new FormData(form)));
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && isTyping(event)) event.target.blur();
});
