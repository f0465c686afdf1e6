// A group's page.

import { get } from "./broker.js";
import { history } from "./charts.js";
import { deadLetters } from "./dead.js";
import { h } from "./dom.js";
import { count, duration, number } from "./format.js";
import { condition, figures, findings, kind } from "./health.js";
import { heading, links, note, section, table } from "./parts.js";
import { replayPanel } from "./replay.js";

export function groupView(page, name) {
  const lastHour = history({ group: name });
  const replay = replayPanel(page, name);
  const dead = deadLetters(page, name);

  async function load() {
    const [info, health] = await Promise.all([get("api/group", { group: name }), get("api/status")]);
    const now = Date.parse(health.time);
    const group = health.groups.find((each) => each.name === name);
    const [charts] = await Promise.all([lastHour(now), group.jobs && dead.load(group.jobs.dead)]);
    return {
      info,
      group,
      now,
      points: charts.groups.get(name),
      found: health.findings.filter((each) => each.group === name),
    };
  }

  function draw({ info, group, now, points, found }) {
    const { work, attempts, timeout_ms, where } = info.settings;
    return [
      heading(
        kind(group),
        name,
        condition(group),
        group.topics.length > 0 && ["reads ", links("topic", group.topics)],
        where.length > 0 && `where ${where.join(", ")}`,
        work && `${count(attempts, "attempt")} of up to ${duration(timeout_ms / 1000)}`,
        info.database && "offsets in a database",
      ),
      findings(found) || h("p", { key: "verdict" }, group.verdict),
      h(".tiles.four", figures(group, points, now, true)),
      group.jobs && dead.draw(group.jobs),
      replay.draw(info),
      section("Members", group.jobs && note(jobCounts(group.jobs)), h(".card", memberTable(info))),
    ];
  }

  return { load, draw };
}

function jobCounts({ running, capacity, waiting, delayed }) {
  return `${number(running)} of ${number(capacity)} running · ${number(waiting)} waiting · ${number(delayed)} delayed`;
}

function memberTable({ members, partitions: held, settings }) {
  if (!members.length) return h(".padded", note("No member is running."));
  const rows = members.map(({ id, client }) => [
    id,
    client,
    h("code", id),
    ...(settings.work ? [] : [number(held[id] ?? 0)]),
  ]);
  return table(["Client", "Member", ...(settings.work ? [] : ["#Partitions"])], rows);
}
