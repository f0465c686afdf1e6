// Shows the view that the address names, and keeps it fresh.
//
// A view is `{load, draw}`. It is made with `page`, whose `draw()` shows a change of its own state, and whose
// `refresh()` loads first.

import { token } from "./broker.js";
import { h, render } from "./dom.js";
import { instant } from "./format.js";
import { groupView } from "./group.js";
import { overview } from "./overview.js";
import { badge, button, command, field, form, icon, note, problem } from "./parts.js";
import { topicView } from "./topic.js";

const POLL_MS = 2000;
const VIEWS = new Map([
  ["topic", topicView],
  ["group", groupView],
]);
const NEXT_THEME = { system: "dark", dark: "light", light: "system" };
const main = document.querySelector("main");

let view, loaded, failure, timer;
let turn = 0;

function open() {
  const [, kind, name] = location.hash.match(/^#\/(\w+)\/(.+)/) ?? [];
  const subject = VIEWS.has(kind) && new URLSearchParams(`name=${name}`).get("name");
  document.title = subject ? `${subject} · logd` : "logd";
  view = subject ? VIEWS.get(kind)({ draw, refresh }, subject) : overview({ draw, refresh });
  loaded = failure = null;
  draw();
  refresh();
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  const began = performance.now();
  const outcome = await view.load().then(
    (data) => ({ data }),
    (error) => ({ error }),
  );
  if (mine !== turn) return;
  failure = outcome.error;
  if (!failure) loaded = { data: outcome.data, time: Date.now() };
  // A broker that is slow to answer is asked less often.
  const pause = Math.min(Math.max(POLL_MS, 20 * (performance.now() - began)), 15_000);
  if (failure?.status !== 401) timer = setTimeout(() => document.hidden || refresh(), pause);
  draw();
}

function draw() {
  render(document.querySelector(".bar"), bar());
  main.classList.toggle("stale", Boolean(failure?.passing));
  render(main, content());
}

function content() {
  if (failure?.status === 401) return signIn();
  if (failure?.passing) return [outage(), loaded && view.draw(loaded.data)];
  if (failure)
    return h(
      ".card.notice",
      h("h1", "This cannot be shown"),
      problem(failure),
      h("a", { href: "#/" }, "Back to the overview"),
    );
  return loaded ? view.draw(loaded.data) : note("Loading…");
}

function bar() {
  const theme = document.documentElement.dataset.theme;
  const changeTheme = () => {
    localStorage.setItem("logd.theme", (document.documentElement.dataset.theme = NEXT_THEME[theme]));
    draw();
  };
  const signOut = () => {
    token.forget();
    open();
  };
  return h(
    "div",
    h("a.brand", { href: "#/" }, h("img", { src: "static/icon.svg", alt: "", width: 26, height: 26 }), "logd"),
    h("span.host", location.host),
    failure?.passing ? badge("Offline", "bad") : loaded && !failure && badge("Live", "good"),
    token.get() && failure?.status !== 401 && button("Sign out", signOut, { kind: "out" }),
    h(
      "span",
      { key: "theme" },
      button(icon(theme), changeTheme, { kind: "quiet", label: `Theme: ${theme}. Change to ${NEXT_THEME[theme]}` }),
    ),
  );
}

function outage() {
  const age = loaded && ` These figures are from ${instant(loaded.time)}.`;
  return h(
    ".card.finding.bad.outage",
    { role: "alert" },
    icon("warning"),
    h(
      "div",
      h("p", h("strong", failure.message), age, " This page keeps trying."),
      failure.status === 0 && command("logd serve"),
    ),
  );
}

function signIn() {
  const submit = ({ secret }) => {
    token.set(secret.trim());
    refresh();
  };
  const input = { type: "password", required: true, pattern: "\\s*[!-~]+\\s*", mounted: (node) => node.focus() };
  return h(
    ".card.notice",
    { key: "token" },
    h("h1", "This broker needs a token"),
    note(
      "It stays in this tab until you close it. A token that may read shows everything; replays and retries need admin.",
    ),
    form(submit, field("Token", "secret", input), h("button.primary", "Sign in")),
    token.get() && problem(failure),
    note("To make one:"),
    command("logd token create dashboard --read"),
  );
}

addEventListener("hashchange", () => {
  open();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
open();
