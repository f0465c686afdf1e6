// Starting a replay from its preview, watching it, and cancelling it.

import { post } from "./broker.js";
import { h } from "./dom.js";
import { count, instant, number } from "./format.js";
import { announce, button, field, form, note, positionHelp, problem, section, table } from "./parts.js";

const MOVES_SHOWN = 12;

export function replayPanel(page, group) {
  let preview, error, busy, panel;
  let watched = false;

  async function attempt(action) {
    if (busy) return;
    busy = true;
    error = await action().then(
      () => null,
      (failure) => failure,
    );
    busy = false;
    await page.refresh();
  }

  function close() {
    preview = null;
    panel.focus({ preventScroll: true });
  }

  const look = (fields) =>
    attempt(async () => {
      preview = null;
      preview = await post("api/replay/preview", {
        group,
        ...fields,
        partition: fields.partition && Number(fields.partition),
      });
    });

  const start = () =>
    attempt(async () => {
      await post("api/replay/start", preview.request);
      announce("The replay has begun.");
      watched = true;
      close();
    });

  const cancel = () =>
    attempt(async () => {
      await post("api/replay/cancel", { group });
      close();
    });

  function request({ topics, replay_cancelled }) {
    const discard = () => {
      preview = error = null;
      page.draw();
    };
    const choices = [h("option", { value: "" }, "All"), topics.map((name) => h("option", { key: name }, name))];
    const ended = replay_cancelled
      ? "The replay was cancelled. The group goes on from where it was."
      : "The replay has finished.";
    return h(
      ".padded",
      { key: "request", oninput: discard },
      watched
        ? h("p", { role: "status" }, h("strong", ended))
        : h("p", "Have the group receive again what it has processed. It then goes on from where it was."),
      form(
        look,
        field("From", "start", { required: true, value: "-1h" }),
        field("Until", "until", { placeholder: "where it is now" }),
        topics.length > 1 && h("label.field", h("span", "Topic"), h("select", { name: "topic" }, choices)),
        field("Partition", "partition", { type: "number", min: 0, placeholder: "all" }),
        h("button", "Preview"),
      ),
      positionHelp,
      problem(error),
    );
  }

  function progress({ replay: { total, left, started, cleared, since, until }, members }) {
    [watched, preview] = [true, null];
    return h(
      ".padded",
      { key: "progress" },
      h(
        ".reading",
        h("strong", `${Math.floor((100 * (total - left)) / (total || 1))}%`),
        h("span", `${number(left)} of ${count(total, "offset")} left${range(since, until)}, begun ${instant(started)}`),
      ),
      h("progress", { max: total || 1, value: total - left, "aria-label": "Replay" }),
      !members.length && note("No member is running. The records will go to the next one that starts."),
      cleared
        ? note("Its rows have been cleared from the database, so it cannot be cancelled.")
        : h(".actions", button("Cancel the replay", cancel)),
      problem(error),
    );
  }

  function confirmation({ plan, again, gone }, { settings, kafka }) {
    const moves = plan.moves.filter((move) => move.again);
    const rows = moves
      .slice(0, MOVES_SHOWN)
      .map((move) => [
        `${move.topic} ${move.partition}`,
        `${move.topic} ${move.partition}`,
        instant(move.time),
        number(move.was),
        number(move.to),
        number(move.again),
      ]);
    const discard = () => {
      close();
      page.draw();
    };
    const something = again > 0 || plan.clears;
    const summary = something
      ? `${group} will again receive ${count(again, "record")}${range(plan.since, plan.until)}.`
      : `There is nothing to replay: ${group} has processed no record in that range.`;
    return h(
      ".rows",
      { key: "preview", role: "group", "aria-label": "Preview", tabindex: -1, mounted: (node) => node.focus() },
      rows.length > 0 && table(["Partition", "First record", "#Was at", "#Restarts at", "#To replay"], rows),
      h(
        ".padded",
        moves.length > rows.length && note(`And ${count(moves.length - rows.length, "more partition")}.`),
        h("h3", summary),
        something && settings.work && h("p", "These finished jobs will run again, with whatever effects they have."),
        plan.clears &&
          h(
            "p",
            "The group will clear that range's rows in its database, and write them again. From then on the replay cannot be cancelled.",
          ),
        something &&
          kafka &&
          h("p", "Kafka's clients are rewound: they get every record from there on, whatever its time."),
        gone > 0 && h("p", `Retention has deleted ${count(gone, "record")}, which cannot be delivered.`),
        h(".actions", something && button("Start the replay", start, { kind: "primary" }), button("Discard", discard)),
      ),
    );
  }

  function draw(info) {
    const content = info.replay ? progress(info) : [request(info), preview && confirmation(preview, info)];
    return section("Replay", null, h(".card", { tabindex: -1, mounted: (node) => (panel = node) }, content));
  }

  return { draw };
}

function range(since, until) {
  return `${since ? ` from ${instant(since)}` : ""}${until ? ` until ${instant(until)}` : ""}`;
}
