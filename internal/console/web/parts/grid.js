// Tables of data.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { plain } from "../lib/json.js";

/**
 * @typedef {object} Column
 * @property {import("../lib/dom.js").Child} title
 * @property {(row: any) => import("../lib/dom.js").Child} cell
 * @property {string} [class] "number" aligns right, "wrap" may take several lines, and "minor" hides on a narrow screen
 * @property {string} [sorted] its aria-sort
 */

/** @param {Column[]} columns @param {number} [most] how many rows to draw */
export function grid(columns, rows, most = 500) {
  return [
    scroller(
      h("thead", h("tr", columns.map((column) => h("th", { scope: "col", class: column.class, "aria-sort": column.sorted }, column.title)))),
      h("tbody", rows.slice(0, most).map((row) => h("tr", columns.map((column) => h("td", { class: column.class }, column.cell(row)))))),
    ),
    rows.length > most && h("p.foot", `The first ${count(most)} of ${count(rows.length)}.`),
  ];
}

/** Lets a table that is wider than the page scroll by itself. */
export function scroller(...parts) {
  return h("div.scroller", h("table", parts));
}

/** Shows one of a row's values, cut off after some characters. Null and the empty string look like no text. */
export function value(v, most = 120) {
  if (v == null) return h("span.null", "null");
  if (v === "") return h("span.null", "empty");
  const text = plain(v);
  return h("span.value", text.length > most ? [text.slice(0, most), h("span.null", `… ${count(text.length - most)} more`)] : text);
}

/** Gives the class that aligns a column's values. */
export function alignment(column) {
  return /^(int|long|float|double|decimal)/.test(column.type) ? "number" : null;
}
