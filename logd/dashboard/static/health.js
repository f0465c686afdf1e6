// What the broker says of its health: findings, and a group's figures. Nothing is judged here.

import { chart } from "./charts.js";
import { h } from "./dom.js";
import { count, duration, perMinute, short, visible } from "./format.js";
import { badge, command, figure, icon, link } from "./parts.js";

const TONES = {
  "up to date": "good",
  "keeping up": "good",
  "catching up": "teal",
  replaying: "accent",
  "falling behind": "warn",
  stuck: "bad",
  full: "bad",
};
const SHOWN = 5;

export const condition = (group) => badge(group.condition, TONES[group.condition] ?? "plain");
export const kind = (group) => (group.work ? "Work group" : "Stream group");
export const members = (group) => count(group.members, "member");

/** `linked` adds the way to each one's group or topic. */
export function findings(all, linked) {
  const rows = all.map(({ level, kind, message, command: line, group, topic }) =>
    h(
      ".finding",
      { key: `${kind} ${group} ${topic}`, class: level === "attention" ? "warn" : "accent" },
      icon(level === "attention" ? "warning" : "info"),
      h("div", h("p", visible(message), linked && onward(group, topic)), line && command(line)),
    ),
  );
  const rest = rows.slice(SHOWN);
  return (
    all.length > 0 &&
    h(
      ".card.rows",
      rows.slice(0, SHOWN),
      rest.length > 0 && h("details", h("summary", `${rest.length} more`), h(".rows", rest)),
    )
  );
}

function onward(group, topic) {
  const [kind, name] = group ? ["group", group] : ["topic", topic];
  return name && ["\u2002", h("span.onward", link(kind, name, `Open\u00a0${kind}`))];
}

/** Pending, flow, failed and duration, each with its chart. */
export function figures(group, history = [], now, large) {
  const { pressure, jobs } = group;
  const behind = ({ backlog, oldest_seconds }) => (backlog ? oldest_seconds : 0);
  const points = history.map((point) => ({ ...point, behind: behind(point) }));
  const tile = (label, value, detail, format, ...lines) =>
    figure(
      label,
      value,
      detail,
      lines.length > 0 &&
        chart(
          label,
          points,
          now,
          lines.map(([field, name, tone]) => ({ field, name, tone })),
          format,
          large,
        ),
    );
  const oldest =
    pressure.backlog > 0 && pressure.oldest_seconds != null && `oldest ${duration(pressure.oldest_seconds)}`;
  const arriving = pressure.arrival_rate != null && `${perMinute(pressure.arrival_rate)} in`;
  const slowest = pressure.p99_seconds != null && `p99 ${duration(pressure.p99_seconds)}`;
  return [
    tile("Pending", short(pressure.backlog), oldest, short, ["backlog", "pending", "accent"]),
    tile(
      "Processed",
      perMinute(pressure.service_rate),
      arriving,
      perMinute,
      ["service_rate", "out", "teal"],
      ["arrival_rate", "in", "plain"],
    ),
    jobs
      ? tile(
          "Failed",
          short(jobs.dead),
          `dead · ${short(jobs.retrying)} retrying`,
          short,
          ["dead", "dead", jobs.dead ? "bad" : "plain"],
          ["retrying", "retrying", jobs.retrying ? "warn" : "plain"],
        )
      : tile("Failed", short(group.blocked), group.blocked === 1 ? "partition blocked" : "partitions blocked"),
    jobs
      ? tile(
          "Duration",
          duration(pressure.p50_seconds),
          slowest,
          duration,
          ["p50_seconds", "median", "accent"],
          ["p99_seconds", "p99", "plain"],
        )
      : tile("Time behind", duration(behind(pressure)), null, duration, ["behind", "behind", "accent"]),
  ];
}
