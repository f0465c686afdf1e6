// A topic's page.

import { get } from "./broker.js";
import { chart, history } from "./charts.js";
import { h } from "./dom.js";
import { count, duration, perMinute, size } from "./format.js";
import { findings } from "./health.js";
import { figure, heading, links } from "./parts.js";
import { recordBrowser } from "./records.js";
import { partitionStrips } from "./strips.js";

export function topicView(page, name) {
  const lastHour = history({ topic: name });
  const records = recordBrowser(page, name);
  const strips = partitionStrips(page, name, records.browse);

  async function load() {
    const [health, places] = await Promise.all([get("api/status"), strips.load()]);
    await records.load(places.settings.partitions);
    const now = Date.parse(health.time);
    return { health, places, now, points: (await lastHour(now)).topics.get(name) ?? [] };
  }

  function draw({ health, places, now, points }) {
    const { settings, readers: groups } = places;
    const topic = health.topics.find((each) => each.name === name) ?? {};
    const tile = (label, value, detail, field, tone, format) =>
      figure(label, format(value), detail, chart(label, points, now, [{ field, name: "", tone }], format, true));
    return [
      heading(
        "Topic",
        name,
        null,
        count(settings.partitions, "partition"),
        retention(settings),
        settings.compact && "compacted",
        groups.length > 0 && groups.length <= 8 && ["read by ", links("group", groups)],
      ),
      findings(
        health.findings.filter((each) => each.topic === name),
        true,
      ),
      h(
        ".tiles.wide",
        tile(
          "Appends",
          topic.append_rate,
          topic.byte_rate != null && `${size(topic.byte_rate)}/s`,
          "append_rate",
          "teal",
          perMinute,
        ),
        tile("Size", topic.size, count(topic.records, "record"), "size", "accent", size),
      ),
      strips.draw(places),
      records.draw(),
    ];
  }

  return { load, draw };
}

function retention({ retention_ms, retention_size }) {
  const limits = [
    retention_ms != null && `for ${duration(retention_ms / 1000)}`,
    retention_size != null && `up to ${size(retention_size)}`,
  ];
  return `kept ${limits.filter(Boolean).join(", ") || "forever"}`;
}
