// Views describe their elements with `h`, and `render` changes only what differs. So a refresh keeps the focus, the
// selection and whatever is being typed. A string only ever becomes a text node or an attribute's value.

const SVG = "http://www.w3.org/2000/svg";
const described = new WeakMap();

/** `h("a.button", {href}, "Open")`. `key` identifies one of a list; `mounted` is called with the new element. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { key, mounted, ...attributes } = isAttributes(children[0]) ? children.shift() : {};
  attributes.class = [...classes, attributes.class].filter(Boolean).join(" ") || null;
  return { tag: tag || "div", id: `${selector} ${key ?? ""}`, mounted, attributes, children };
}

export function render(parent, children) {
  const wanted = [children].flat(Infinity).filter((each) => each || each === 0);
  const spare = Map.groupBy(parent.childNodes, (node) => idOf(described.get(node)));
  const nodes = wanted.map((each) => spare.get(idOf(each))?.shift() ?? create(each, parent));
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  nodes.forEach((node, index) => {
    if (parent.childNodes[index] !== node) place(node, parent, parent.childNodes[index] ?? null);
    update(node, wanted[index]);
  });
}

function isAttributes(value) {
  return value?.constructor === Object && !value.tag;
}

function idOf(description) {
  return description?.id ?? "#text";
}

function create({ tag }, parent) {
  if (!tag) return document.createTextNode("");
  return tag === "svg" || parent.namespaceURI === SVG
    ? document.createElementNS(SVG, tag)
    : document.createElement(tag);
}

function place(node, parent, next) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  parent.insertBefore(node, next);
  if (focused) focused.focus({ preventScroll: true });
}

function update(node, description) {
  if (!description.tag) {
    if (node.data !== String(description)) node.data = description;
    return;
  }
  const before = described.get(node);
  described.set(node, description);
  for (const name in { ...before?.attributes, ...description.attributes }) {
    const value = description.attributes[name];
    if (value === before?.attributes[name]) continue;
    if (name.startsWith("on")) node[name] = value ?? null;
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  render(node, description.children);
  if (!before) description.mounted?.(node);
}
