// Builds and updates elements. A string only ever becomes a text node or an attribute's value, and never markup.

/** @typedef {Node | string | number | bigint | false | null | undefined | Child[]} Child */

/**
 * Makes an element.
 * @param {string} name a tag and its classes, such as "p.muted"
 * @param {...(Child | Record<string, any>)} parts an optional object of attributes and handlers, and then the children
 * @returns {any}
 */
export function h(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElement(tag), classes, parts);
}

/** The same as h, for SVG. */
export function svg(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

function build(element, classes, parts) {
  const attributes = parts[0] && Object.getPrototypeOf(parts[0]) === Object.prototype ? parts.shift() : {};
  if (attributes.class) classes.push(attributes.class);
  for (const [name, value] of Object.entries({ ...attributes, class: classes.join(" ") || null })) {
    if (typeof value === "function") element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(parts));
  return element;
}

/** @param {Child[]} children */
function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(String(child))));
}

/**
 * Makes an element's children look like new ones, and changes only what differs. So focus, selected text and scrolling
 * outlive a live update. Of the handlers only onclick is carried over, and it must reach its element through the event.
 * Fields belong outside what is patched.
 * @param {Element} parent
 * @param {...Child} children
 */
export function patch(parent, ...children) {
  const wanted = nodes(children);
  const present = [...parent.childNodes];
  wanted.forEach((node, i) => (present[i] ? update(present[i], node) : parent.append(node)));
  for (const node of present.slice(wanted.length)) node.remove();
}

function update(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (!(old instanceof Element)) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name); // the user opened it
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  patch(old, [...fresh.childNodes]);
}
