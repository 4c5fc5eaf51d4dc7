// Strings become text nodes or attribute values here, and nowhere are they parsed as markup.

/** @typedef {Node | string | false | null | undefined} Piece */
/** @typedef {Piece | Piece[]} Content */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** @param {Content[]} content */
function pieces(content) {
  return content.flat().flatMap((piece) => (piece ? [piece] : []));
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === true) element.setAttribute(name, "");
    else if (typeof value === "string" || typeof value === "number") element.setAttribute(name, String(value));
  }
  for (const piece of pieces(content)) element.append(piece);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function html(tag, attributes = {}, ...content) {
  return fill(document.createElement(tag), attributes, content);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes = {}, ...content) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/**
 * Gives an element new content but keeps the nodes that it can, so that focus, scrolling and a selection outlive a
 * refresh. Of event handlers, only `onclick` is carried over to a kept node.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function patch(parent, ...content) {
  const wanted = pieces(content).map((piece) => (typeof piece === "string" ? new Text(piece) : piece));
  const present = [...parent.childNodes];
  for (const surplus of present.slice(wanted.length)) surplus.remove();
  wanted.forEach((node, place) => {
    const old = present[place];
    if (!old) parent.append(node);
    else if (old instanceof Element && node instanceof Element && old.tagName === node.tagName) update(old, node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
}

/**
 * @param {Element} old
 * @param {Element} model
 */
function update(old, model) {
  for (const name of old.getAttributeNames()) {
    if (!model.hasAttribute(name) && name !== "aria-busy") old.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old instanceof HTMLElement && model instanceof HTMLElement) old.onclick = model.onclick;
  patch(old, [...model.childNodes]);
}
