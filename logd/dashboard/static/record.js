// One record, as a line that opens. Bytes that are not UTF-8 are shown in hex, and hidden characters as escapes.

import { h } from "./dom.js";
import { instant, size, visible } from "./format.js";
import { note } from "./parts.js";

const LINE = 200;
const MOST = 8000; // characters of a key, a value, or the headers

export const place = (record) => `${record.partition}:${record.offset}`;

/** `record` is an envelope. `facts` are pairs of a name and its content. `gist` takes the place of the value's start. */
export function recordRow(record, facts, { gist, time = record.time, action, ontoggle } = {}) {
  const [key, value] = ["key", "value"].map((name) => contentOf(record[name], record[`${name}_base64`]));
  const headers = headersOf(record);
  const all = [
    ...facts,
    ["Time", record.time],
    key && ["Key", block(key)],
    headers && ["Headers", block({ text: headers })],
    ["Value", value ? block(value, indented) : note("None: this record is a tombstone.")],
  ];
  return h(
    "details.record",
    { key: place(record), ontoggle },
    h(
      "summary",
      h("strong", place(record)),
      h("span.note", instant(time)),
      h("code", key ? line(key) : "–"),
      gist ?? h("code", value ? line(value) : "–"),
    ),
    h(
      "dl",
      all.filter(Boolean).map(([name, content]) => [h("dt", name), h("dd", content)]),
    ),
    action && h(".ending", action),
  );
}

function contentOf(text, base64) {
  if (base64 == null) return text == null ? null : { text };
  const bytes = atob(base64);
  const pairs = [...bytes.slice(0, MOST / 2)].map((each) => each.charCodeAt(0).toString(16).padStart(2, "0"));
  return { text: pairs.join(" "), binary: bytes.length };
}

function headersOf({ headers = {}, headers_base64 = [] }) {
  const escaped = (base64) =>
    base64 && atob(base64).replace(/[^ -~]/g, (each) => `\\x${each.charCodeAt(0).toString(16).padStart(2, "0")}`);
  const pairs = [...Object.entries(headers), ...headers_base64.map((pair) => pair.map(escaped))];
  return pairs.map(([name, value]) => `${name}: ${value ?? ""}`).join("\n");
}

function line({ text, binary }) {
  return `${binary ? "binary: " : ""}${visible(text.slice(0, LINE))}`;
}

function block({ text, binary }, arrange = String) {
  const cut = text.length > MOST;
  return [
    h("pre", visible(cut ? `${text.slice(0, MOST)}…` : arrange(text))),
    binary && note(`${size(binary)} that are not text, in hex.`),
    cut && note("Only the start is shown. For all of it, use: logd read"),
  ];
}

/** JSON's own characters are kept, since parsing and printing it would round large numbers. */
function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const newline = (step) => `\n${"  ".repeat(Math.min((depth += step), 16))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return token + newline(1);
    if (token === "}" || token === "]") return newline(-1) + token;
    if (token === ",") return token + newline(0);
    return token === ":" ? ": " : token.trim();
  });
}
