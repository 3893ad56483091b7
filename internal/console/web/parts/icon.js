// The console's icons, each one stroke on a grid of 16.

import { svg } from "../lib/dom.js";

const circle = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";
const strokes = {
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3",
  theme: "M13.7 9.6A6 6 0 1 1 6.4 2.3a5.3 5.3 0 0 0 7.3 7.3z",
  keyboard: "M1.5 4h13v8h-13zM4.5 6.7h.01M7 6.7h.01M9.3 6.7h.01M11.6 6.7h.01M5 9.5h6",
  leave: "M6 2.5H2.5v11H6M10.5 5l3 3l-3 3M13.5 8H6",
  remove: "M4 4l8 8M12 4l-8 8",
  lock: "M3.5 7.5h9v6h-9zM5.5 7.5v-2.5a2.5 2.5 0 0 1 5 0v2.5",
  ok: `${circle}M5.3 8.2l1.9 1.9l3.5-4`,
  info: `${circle}M8 7.5v3.5M8 5.2v.01`,
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
  error: `${circle}M8 4.8v3.7M8 11v.01`,
};

/** @param {keyof strokes} name */
export function icon(name) {
  return svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: strokes[name] }));
}
