// Numbers and times, as people read them.

/** What stands for a figure that there is none of. */
export const none = "–";

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

const rounded = (n) => String(Number(n >= 100 ? n.toFixed(0) : n.toFixed(n >= 1 ? 1 : 2)));
const orNone = (format) => (n) => (n == null ? none : format(n));

export const count = orNone((n) => whole.format(n));
export const compact = orNone((n) => (n < 10 ? rounded(n) : n < 10_000 ? whole.format(n) : brief.format(n)));
export const percent = orNone((share) => `${share > 0 && share < 0.01 ? "<1" : Math.round(100 * share)}%`);

export const bytes = orNone((n) => {
  const power = Math.max(0, Math.min(5, Math.floor(Math.log2(Number(n)) / 10)));
  return `${rounded(Number(n) / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
});

export const duration = orNone((seconds) => {
  const units = [[86_400, "d", 2], [3600, "h", 1.5], [60, "min", 1.5], [1, "s", 1], [1e-3, "ms", 1], [1e-6, "µs", 0]];
  const [size, unit] = units.find(([length, , least]) => seconds >= length * least) ?? [];
  return seconds > 0 ? `${rounded(seconds / size)} ${unit}` : "0 s";
});

/** Gives "1 table" or "2 tables". */
export function plural(n, noun) {
  return `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/** Gives how long before now a time was. @param {string | number | undefined} time */
export function ago(time, now) {
  if (!time) return none;
  const seconds = Math.round((now - new Date(time).getTime()) / 1000);
  return seconds < 1 ? "just now" : `${duration(seconds)} ago`;
}

const two = (n) => String(n).padStart(2, "0");

/** Gives the time of day in the browser's zone. */
export function clock(time) {
  const date = new Date(time);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(two).join(":");
}

/** Gives the date and the time in the browser's zone. */
export function moment(time) {
  const date = new Date(time);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())} ${clock(date)}`;
}

/** Makes a sentence of one of the server's messages. One that opens with a name keeps that name's case. */
export function sentence(text) {
  const opened = text.replace(/^(the|a|an|it|its|this|there|no|not|if)\b(?= )/, (word) => word[0].toUpperCase() + word.slice(1));
  return /[.?!]$/.test(opened) ? opened : `${opened}.`;
}

/** Writes a type of Iceberg's JSON as in SQL. */
export function typeName(type) {
  switch (type.type) {
    case "struct": return `struct<${type.fields.map((field) => `${field.name}: ${typeName(field.type)}`).join(", ")}>`;
    case "list": return `list<${typeName(type.element)}>`;
    case "map": return `map<${typeName(type.key)}, ${typeName(type.value)}>`;
    default: return type;
  }
}
