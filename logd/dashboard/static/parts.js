// The pieces that every view is made of.

import { h } from "./dom.js";

const ICONS = {
  ok: "M5 12.5l4.5 4.5L19 7.5",
  warning: "M12 4 2.5 20h19L12 4zm0 6v4.5m0 2.7v.1",
  info: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18zm0-10v5.5m0-8.7v.1",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  system: "M3 5h18v11H3zm5 15h8m-4-4v4",
  light:
    "M12 16a4 4 0 1 0 0-8 4 4 0 0 0 0 8zm0-14v2m0 16v2M2 12h2m16 0h2M5 5l1.4 1.4m11.2 11.2L19 19M5 19l1.4-1.4M17.6 6.4 19 5",
  dark: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
export const badge = (text, tone) => h("span.badge", { class: tone }, text);
export const note = (...text) => h("p.note", text);
export const positionHelp = note(
  "A position is start, an offset (42), the last records (-10), a time ago (-2h), or a date or time in UTC (2027-03-01).",
);
export const problem = (error) => error && h("p.problem", { role: "alert" }, error.message);

/** A link to the page of a "topic" or a "group". */
export const link = (kind, name, text = name) =>
  h("a", { href: `#/${kind}/${encodeURIComponent(name)}`, key: name }, text);
export const links = (kind, names) => names.map((name, index) => [index > 0 && ", ", link(kind, name)]);

export const facts = (...all) =>
  h(
    "p.facts",
    all.filter(Boolean).map((each) => h("span", each)),
  );

export function heading(kind, name, mark, ...about) {
  const trail = h("nav.trail", { "aria-label": "Breadcrumb" }, h("a", { href: "#/" }, "Overview"), h("span", kind));
  return h("header.heading", trail, h(".actions", h("h1", name), mark), facts(...about));
}

export function section(title, aside, ...content) {
  return h("section", { key: title, "aria-label": title }, h(".title", h("h2", title), aside), content);
}

/** Unlike a disabled button, one that is `off` keeps the focus. */
export function button(text, action, { kind, off, label } = {}) {
  const attributes = { type: "button", class: kind, "aria-label": label, "aria-disabled": off ? "true" : null };
  return h("button", { ...attributes, onclick: off ? null : action }, text);
}

export function field(label, name, attributes) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("label.field", { key: name }, h("span", label), h("input", { name, ...plain, ...attributes }));
}

/** `submit` gets the fields that are filled in. */
export function form(submit, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(event.target)].filter(([, value]) => value !== "")));
  };
  return h("form.fields", { onsubmit }, content);
}

export function figure(label, value, detail, chart) {
  return h(".figure", h(".label", label), h(".reading", h("strong", value), detail && h("span", detail)), chart);
}

/** `columns` are headings, with "#" before those of figures. Each row is its key, then its cells. */
export function table(columns, rows) {
  const names = columns.map((each) => each.replace("#", ""));
  const style = (index) => ({ class: columns[index].startsWith("#") && "numeric", "data-label": names[index] });
  const head = h(
    "tr",
    names.map((name, index) => h("th", { scope: "col", ...style(index) }, name)),
  );
  const body = rows.map(([key, ...cells]) =>
    h(
      "tr",
      { key },
      cells.map((each, index) => h("td", style(index), h("span", each))),
    ),
  );
  return h("table", h("thead", head), h("tbody", body));
}

export function pager(noun, first, length, total, go) {
  if (total <= length) return null;
  return h(
    ".pager",
    h("span", `${first + 1}–${Math.min(first + length, total)} of ${total.toLocaleString("en")}`),
    button("Previous", () => go(Math.max(first - length, 0)), { off: !first, label: `Previous ${noun}` }),
    button("Next", () => go(first + length), { off: first + length >= total, label: `Next ${noun}` }),
  );
}

export function command(text) {
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => announce("Copied."),
      () => announce("Could not copy."),
    );
  return h(
    ".command",
    h("code", text),
    navigator.clipboard && button(icon("copy"), copy, { kind: "quiet", label: `Copy: ${text}` }),
  );
}

let fading;

export function announce(text) {
  const toast = document.getElementById("toast");
  toast.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => toast.replaceChildren(), 6000);
}
