// Browsing a topic's records by position or key, and what each group has done with one.

import { get } from "./broker.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { badge, button, field, form, link, note, positionHelp, problem, section } from "./parts.js";
import { place, recordRow } from "./record.js";

const PAGE = 25;
const SEARCHES = 8; // requests for one page, each of which looks through a bounded part of the topic
const FATES = {
  processed: ["processed", "good"],
  replaying: ["to be replayed", "accent"],
  pending: ["pending", "plain"],
  retrying: ["retrying", "warn"],
  dead: ["became a dead letter", "bad"],
  filtered: ["not for this group", "plain"],
};

export function recordBrowser(page, topic) {
  const traces = new Map(); // of the records that are open, by place
  let partitions, query, found, error, fields;
  let bookmarks = [];
  let turn = 0;

  function search({ from, key, partition }) {
    const latest = `-${Math.max(Math.floor(PAGE / (partition ? 1 : partitions)), 1)}`;
    query = { from: from ?? (key ? "start" : latest), key, partition, max: PAGE };
    return show([]);
  }

  /** The last of `trail` is the bookmark to go on from. */
  async function show(trail) {
    const mine = ++turn;
    const outcome = await read(trail.at(-1)).catch((failure) => failure);
    if (mine !== turn) return;
    [found, error] = outcome instanceof Error ? [null, outcome] : [outcome, null];
    bookmarks = trail;
    traces.clear();
    page.draw();
  }

  async function read(after) {
    let reply;
    const records = [];
    for (let left = SEARCHES; left > 0 && records.length < PAGE && reply?.more !== false; left--) {
      reply = await get(`topics/${encodeURIComponent(topic)}/records`, {
        ...query,
        max: PAGE - records.length,
        after: reply?.next ?? after,
      });
      records.push(...reply.records);
      if (!query.key) break;
    }
    if (!query.partition) records.sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
    return { ...reply, records, turn };
  }

  async function trace({ partition, offset }) {
    const at = place({ partition, offset });
    const fates = await get("api/trace", { topic, partition, offset }).catch((failure) => failure);
    if (traces.has(at)) traces.set(at, fates);
  }

  function row(record) {
    const ontoggle = async ({ target }) => {
      if (!target.open) return traces.delete(place(record));
      traces.set(place(record), null);
      await trace(record);
      page.draw();
    };
    return recordRow(record, [["Groups", fatesOf(traces.get(place(record)))]], { ontoggle });
  }

  function results() {
    const { records, more, next, turn } = found;
    const none = more
      ? "Nothing so far. There is more of the topic to search."
      : query.key
        ? "No record in that range has this key."
        : "There are no records there.";
    return [
      records.length ? h(".rows", { key: turn }, records.map(row)) : h(".padded", note(none)),
      h(
        ".pager",
        h("span", { role: "status" }, count(records.length, "record")),
        button("Previous", () => show(bookmarks.slice(0, -1)), { off: !bookmarks.length, label: "Previous records" }),
        button("Next", () => show([...bookmarks, next]), { off: !more, label: "Next records" }),
      ),
    ];
  }

  function draw() {
    const inputs = [
      field("From", "from", { placeholder: "the latest", mounted: (node) => (fields = node.form) }),
      field("Key", "key", { placeholder: "any" }),
      field("Partition", "partition", { type: "number", min: 0, max: partitions - 1, placeholder: "all" }),
    ];
    const asking = h(".padded", form(search, inputs, h("button.primary", "Browse")), positionHelp, problem(error));
    return section("Records", null, h(".card", asking, found && results()));
  }

  /** Records are read only when asked for. What the groups have done with the open ones is kept fresh. */
  async function load(partitionCount) {
    partitions = partitionCount;
    if (!query) await search({});
    await Promise.all((found?.records ?? []).filter((each) => traces.has(place(each))).map(trace));
  }

  function browse(partition) {
    fields.reset();
    fields.elements.partition.value = partition;
    fields.elements.from.focus({ preventScroll: true });
    fields.requestSubmit();
    fields.scrollIntoView();
  }

  return { load, draw, browse };
}

function fatesOf(fates) {
  if (!fates) return note("Asking…");
  if (fates instanceof Error) return problem(fates);
  const each = Object.entries(fates).map(([group, fate]) =>
    h("span.fate", link("group", group), badge(...FATES[fate])),
  );
  return each.length ? each : note("No group reads this topic.");
}
