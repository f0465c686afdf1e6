// Each partition as a strip from its oldest record to its newest, with a lane for each group.

import { get } from "./broker.js";
import { h } from "./dom.js";
import { number, short } from "./format.js";
import { button, note, pager, section } from "./parts.js";

const COLOURS = 8;

/** `browse` is called with the partition whose records are wanted. */
export function partitionStrips(page, topic, browse) {
  const query = { topic, group: null, first: 0, order: "number" };
  const change = (changes) => {
    Object.assign(query, { first: 0 }, changes);
    page.refresh();
  };

  function draw({ settings: { partitions }, readers, groups, strips, page: length }) {
    const colour = (group) => `hue${Math.max(readers.indexOf(group), 0) % COLOURS}`;
    const chip = (group) => {
      const onclick = () => change({ group: query.group === group ? null : group });
      return h(
        "button.chip",
        { key: group, class: colour(group), "aria-pressed": String(query.group === group), onclick },
        h("span.key", group),
      );
    };
    const orders = [
      h("option", { value: "number" }, "In order"),
      h("option", { value: "lag" }, "Furthest behind first"),
    ];
    const order = h(
      "select",
      { "aria-label": "Order of partitions", onchange: ({ target }) => change({ order: target.value }) },
      orders,
    );
    const replays = strips.some(({ marks }) => marks.some((mark) => mark.replay));
    const key = h(
      ".keys",
      h("span.key.plain", "processed"),
      replays && h("span.key.plain.dashed", "to replay"),
      h("span.key.empty", "pending"),
    );
    const legend = h(
      ".legend",
      h(".actions", { role: "group", "aria-label": "Show only one group" }, readers.map(chip)),
      key,
    );
    return section(
      "Partitions",
      partitions > 1 && order,
      h(
        ".card",
        h(".padded", readers.length ? legend : note("No group reads this topic yet.")),
        h(
          "ol.strips",
          strips.map((each) => strip(each, groups, colour, browse)),
        ),
        pager("partitions", query.first, length, partitions, (first) => change({ first })),
      ),
    );
  }

  return { load: () => get("api/strips", query), draw };
}

function strip({ partition, start, end, marks }, groups, colour, browse) {
  const at = (offset) => `${end > start ? ((100 * Math.max(offset - start, 0)) / (end - start)).toFixed(2) : 0}%`;
  const span = (kind, from, to) => h(`line.${kind}`, { x1: from, x2: to, y1: "50%", y2: "50%" });
  const lanes = marks.map(({ offset, lag, replay }, index) => {
    const again = replay ? `, replaying ${number(replay[0])} to ${number(replay[1] - 1)}` : "";
    const label = `${groups[index]} is at ${number(offset)}, with ${number(lag)} pending${again}`;
    const state = replay ? "replaying" : lag ? `${short(lag)} pending` : "up to date";
    const drawing = h(
      "svg",
      { role: "img", "aria-label": label },
      span("track", 0, "100%"),
      span("done", 0, at(offset)),
      replay && [span("track", ...replay.map(at)), span("again", ...replay.map(at))],
      h("circle", { cx: at(offset), cy: "50%", r: 4.5 }),
    );
    return h(
      ".lane",
      { key: groups[index], class: colour(groups[index]), title: label },
      drawing,
      h("span", { class: (lag > 0 || replay) && "lagging" }, state),
    );
  });
  return h(
    "li.strip",
    { key: partition },
    button(String(partition), () => browse(partition), { label: `Browse partition ${partition}` }),
    h("span.range", end > start ? `${number(start)} – ${number(end - 1)}` : "empty"),
    h("div", lanes.length ? lanes : h(".lane", h("svg", { "aria-hidden": "true" }, span("track", 0, "100%")))),
  );
}
