// Figures as people read them. One that is not known is a dash.

const whole = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const known = (format) => (value) => (value == null ? "–" : format(value));

export const number = known((value) => whole.format(value));
export const short = known((value) => (value < 10_000 ? whole.format(Math.round(value)) : compact.format(value)));
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const perMinute = known((perSecond) => `${short(perSecond * 60)}/min`);
export const instant = known(
  (time) =>
    `${new Date(time)
      .toISOString()
      .replace("T", " ")
      .replace(/\.\d+Z$/, "")} UTC`,
);
export const clock = (time) => new Date(time).toISOString().slice(11, 16);

export const size = known((bytes) => {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${rough.format(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
});

export const duration = known((seconds) => {
  if (seconds === 0) return "0 s";
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  const [length, unit] = [
    [86_400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([each]) => seconds >= 1.5 * each) ?? [1, "s"];
  const value = seconds / length;
  return `${value < 10 ? Number(value.toFixed(1)) : number(Math.round(value))} ${unit}`;
});

const HIDDEN = /(?![\n\t\u200d])[\p{Cc}\p{Cf}]/gu;

/** With escapes for the characters that would hide themselves, or reorder the others. */
export const visible = (text) => text.replace(HIDDEN, (each) => `\\u{${each.codePointAt(0).toString(16)}}`);
