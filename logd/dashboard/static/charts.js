// The last hour, as lines. They are stretched to their box, so their labels are outside the SVG.

import { get } from "./broker.js";
import { h } from "./dom.js";
import { clock } from "./format.js";

const HOUR = 3_600_000;
const STEP = 10_000;
const [WIDTH, HEIGHT] = [360, 100];

/** Returns a function that gives the hour up to `now`, and asks only for the points that it lacks. */
export function history(query) {
  const kept = { groups: new Map(), topics: new Map() };
  let asked = -Infinity;
  let since = 0;
  return async (now) => {
    if (Math.abs(now - asked) < STEP) return kept;
    const fresh = await get("api/history", { ...query, since: Math.min(since, now) });
    asked = now;
    for (const kind in kept) {
      const earlier = kept[kind];
      kept[kind] = new Map();
      for (const [name, points] of Object.entries(fresh[kind])) {
        const stays = ({ time }) => time > now - HOUR && time < (points[0]?.time ?? Infinity);
        kept[kind].set(name, [...(earlier.get(name) ?? []).filter(stays), ...points]);
        since = Math.max(since, points.at(-1)?.time ?? 0);
      }
    }
    return kept;
  };
}

/** Each of `lines` is `{field, name, tone}`. `format` shows a value. */
export function chart(title, points, now, lines, format, large) {
  const peak = Math.max(0, ...lines.flatMap(({ field }) => points.map((point) => point[field] ?? 0)));
  const x = (time) => (WIDTH * (1 - (now - time) / HOUR)).toFixed(1);
  const y = (value) => (HEIGHT - 2 - (peak && ((HEIGHT - 6) * value) / peak)).toFixed(1);
  const shapes = lines.map(({ field, tone }, index) => {
    const paths = runs(
      points.filter(({ time }) => time >= now - HOUR),
      field,
    ).map((run) => {
      const line = `M${run.map((point) => `${x(point.time)} ${y(point[field])}`).join("L")}h0`;
      return { line, area: `${line}V${HEIGHT}H${x(run[0].time)}Z` };
    });
    const path = (part) => h(`path.${part}`, { d: paths.map((each) => each[part]).join("") });
    return h("g", { class: tone }, index === 0 && path("area"), path("line"));
  });
  const pointAt = ({ currentTarget: box, clientX }) => {
    const { left, width } = box.getBoundingClientRect();
    const time = now - HOUR * (1 - (clientX - left) / width);
    const point = points.reduce((best, each) =>
      Math.abs(each.time - time) < Math.abs(best.time - time) ? each : best,
    );
    box.dataset.reading = `${clock(point.time)} · ${lines.map(({ field, name }) => `${format(point[field])} ${name}`).join(" · ")}`;
    box.querySelector(".cursor").setAttribute("d", `M${x(point.time)} 0V${HEIGHT}`);
  };
  const label = `${title} in the last hour: at most ${format(peak)}`;
  const svg = h(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    h("path.rule", { d: `M0 ${HEIGHT - 2}H${WIDTH}${large ? `M0 4H${WIDTH}` : ""}` }),
    shapes.reverse(),
    h("path.cursor"),
  );
  const plot = h(".plot", { class: large && "large", onpointermove: points.length ? pointAt : null }, svg);
  if (!large) return plot;
  const legend = lines.length > 1 && lines.map(({ name, tone }) => h("span.key", { class: tone }, name));
  return [
    h(".axis", h("span", peak ? `peak ${format(peak)}` : "\u00a0"), h("span", legend)),
    plot,
    h(".axis", h("span", "1 h ago"), h("span", "30 min"), h("span", "now")),
  ];
}

/** The stretches in which a figure was measured. */
function runs(points, field) {
  const found = [[]];
  for (const point of points) point[field] == null ? found.push([]) : found.at(-1).push(point);
  return found.filter((run) => run.length);
}
