// The update of a page in place, so that its focus, ticks, typed text and loaded pictures stay.

const keyOf = (node) => node.getAttribute?.("id") ?? node.dataset?.key;
const isKept = (node) => node.dataset?.kept !== undefined;

/**
 * Make `old` equal to `fresh`, which is from another document.
 *
 * Children are matched by `id` or `data-key`, or else in order. One with `data-kept` stays as and where it is.
 */
export function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void Object.assign(old, { nodeValue: fresh.nodeValue });
  for (const name of old.getAttributeNames()) if (name !== "style" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const unmatched = Map.groupBy(old.childNodes, (node) => keyOf(node) ?? node.nodeName);
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(keyOf(node) ?? node.nodeName)?.shift(), node]);
  for (const node of [...unmatched.values()].flat()) if (!isKept(node)) node.remove();
  let next = old.firstChild;
  for (const [twin, node] of pairs) {
    // Text gives way, as an element that is moved loses its focus, its scrolling and its place on top.
    while (next && next !== twin && (isKept(next) || (twin?.tagName && !next.tagName))) next = next.nextSibling;
    if (twin && !isKept(twin)) morph(twin, node);
    if (twin && twin === next) next = next.nextSibling;
    else if (!(twin && isKept(twin))) old.insertBefore(twin ?? node, next);
  }
}
