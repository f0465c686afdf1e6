// A work group's dead letters: reading them, and running them again.

import { get, post } from "./broker.js";
import { h } from "./dom.js";
import { count, number, visible } from "./format.js";
import { announce, button, note, problem, section } from "./parts.js";
import { place, recordRow } from "./record.js";

export function deadLetters(page, group) {
  let found, listed, error, confirming, panel;
  let trail = []; // for each earlier page, its length and where the next begins

  /** Listing reads the disk, so it is done only when their number has changed. */
  async function load(total) {
    const asked = trail;
    if (total === listed) return;
    const reply = await get("api/dead", { group, after: asked.at(-1)?.next });
    if (asked !== trail) return;
    if (!reply.letters.length && trail.pop()) return load(total);
    [found, listed] = [reply, total];
  }

  function go(to) {
    [trail, listed] = [to, null];
    page.refresh();
  }

  /** With no places, all of them. */
  async function retry(places) {
    try {
      announce(`${count(await post("api/dead/retry", { group, places }), "job")} will run again.`);
      error = null;
    } catch (failure) {
      error = failure;
    }
    ask(false);
    go([...trail]);
  }

  function ask(asking) {
    confirming = asking;
    panel.focus({ preventScroll: true });
    page.draw();
  }

  function row({ record, attempts, error: text, died }) {
    const again = button("Retry this job", () => retry([[record.partition, record.offset]]), {
      kind: "primary",
      label: `Retry this job: ${place(record)}`,
    });
    const facts = [
      ["Error", h("pre.failure", visible(text))],
      ["Attempts", number(attempts)],
    ];
    return recordRow(record, facts, {
      time: died,
      action: again,
      gist: h("span.failure", visible(text.trim().split("\n")[0])),
    });
  }

  function confirmation(total) {
    return h(
      ".padded",
      { key: "confirm", role: "group", "aria-label": "Confirm", tabindex: -1, mounted: (node) => node.focus() },
      h("h3", `${count(total, "job")} will run again, for this group only, with whatever effects they have.`),
      h(
        ".actions",
        button("Run them again", () => retry([]), { kind: "primary" }),
        button("Keep them", () => ask(false)),
      ),
    );
  }

  function pages(total) {
    const first = trail.reduce((sum, { length }) => sum + length, 0);
    const {
      letters: { length },
      next,
    } = found;
    return (
      (first > 0 || length < total) &&
      h(
        ".pager",
        h("span", `${number(first + 1)}–${number(first + length)} of ${number(total)}`),
        button("Previous", () => go(trail.slice(0, -1)), { off: !first, label: "Previous dead letters" }),
        button("Next", () => go([...trail, { length, next }]), {
          off: first + length >= total,
          label: "Next dead letters",
        }),
      )
    );
  }

  function draw({ dead: total }) {
    const content = total
      ? [confirming && confirmation(total), h(".rows", found.letters.map(row)), pages(total)]
      : h(
          ".padded",
          note("There are none. A job that fails all its attempts is kept here until it is retried or dropped."),
        );
    const card = h(
      ".card",
      { tabindex: -1, mounted: (node) => (panel = node) },
      error && h(".padded", { key: "error" }, problem(error)),
      content,
    );
    return section("Dead letters", total > 0 && button("Retry all…", () => ask(true)), card);
  }

  return { load, draw };
}
