// A live chart of the status's history, in plain SVG.

import { h, patch, svg } from "../lib/dom.js";
import { clock } from "../lib/format.js";
import { span } from "../lib/status.js";

const [width, height] = [600, 100];
/** Points further apart than this are not joined, since the server was away between them. */
const longestStep = 15_000;

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {{label?: string, of: (point: any) => number | null}[]} series the first is the headline
 * @property {(n: number | null) => string} format
 * @property {string} [unit] after the headline
 * @property {(status: any, point: any) => string} note
 * @property {number} [least] a value that its scale always reaches, so that a healthy figure does not fill it
 * @property {(status: any) => number} [limit] the top of its scale, so that a full chart means a full resource
 */

/** Gives a round number above the highest value. */
function ceiling(highest) {
  const power = 10 ** Math.floor(Math.log10(highest));
  return power * [1, 1.5, 2, 3, 4, 6, 8, 10, 15].find((step) => step * power >= highest * 1.05);
}

/** Splits a series into runs of neighbouring points that have a value. */
function runs(history, of) {
  const all = [];
  let last = -Infinity;
  for (const point of history.filter((one) => of(one) != null)) {
    const time = Date.parse(point.time);
    if (time - last > longestStep) all.push([]);
    all.at(-1).push([(last = time), of(point)]);
  }
  return all;
}

/**
 * Makes a chart's card, and the function that draws a status in it. Pointing at it, or the arrow keys, read off a moment.
 * @param {Chart} chart
 */
export function liveChart({ title, series, format, unit, note, least = 0, limit }) {
  const element = h("section.card.chart", { tabindex: 0, "aria-label": title });
  let status;
  /** Where the user points, from 0 at the left to 1 at the right. */
  let pointed = null;

  function draw(latest = status) {
    const { history, time } = (status = latest);
    const now = Date.parse(history.at(-1)?.time ?? time);
    // A server that has just started fills the width within half a minute.
    const reach = Math.min(span, Math.max(30_000, now - Date.parse(history[0]?.time ?? time)));
    const place = (moment) => 1 - (now - moment) / reach;
    const distance = (point) => Math.abs(place(Date.parse(point.time)) - pointed);
    const point = pointed == null ? history.at(-1) : history.reduce((a, b) => (distance(b) < distance(a) ? b : a), history[0]);
    const highest = Math.max(least, ...series.flatMap(({ of }) => history.map((one) => of(one) ?? 0)));
    const top = highest > 0 ? Math.max(highest, limit?.(status) ?? ceiling(highest)) : 1;
    const xy = ([moment, y]) => `${(width * place(moment)).toFixed(1)},${(height * (1 - y / top)).toFixed(1)}`;
    const read = pointed != null && point;
    patch(element,
      h("header", h("h2", title), h("span.hint", point && note(status, point))),
      h("p.readout", series.map(({ label, of }, i) =>
        h("span", { class: `series-${i}` }, h("span.figure", format(point ? of(point) : null)), h("span.hint", label ?? unit)))),
      h("div.plot",
        h("span.hint.scale", highest > 0 && format(top)),
        svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
          svg("path.rule", { d: `M0,0H${width}M0,${height / 2}H${width}M0,${height}H${width}` }),
          series.map(({ of }, i) => svg("g", { class: `series-${i}` }, runs(history, of).map((run) => [
            i === 0 && svg("path.area", { d: `M${xy([run[0][0], 0])}L${run.map(xy).join("L")}L${xy([run.at(-1)[0], 0])}` }),
            svg("path.line", { class: run.length === 1 && "dot", d: `M${run.map(xy).join("L")}h0` }),
          ]))),
          read && svg("path.cursor", { d: `M${width * place(Date.parse(point.time))},0V${height}` }),
        ),
      ),
      h("p.axis.hint", h("span", clock(now - reach)), h("span", read ? `at ${clock(point.time)}` : "now")),
    );
  }

  const pointAt = (share) => {
    pointed = share == null ? null : Math.max(0, Math.min(1, share));
    draw();
  };
  element.onpointermove = (event) => {
    const box = element.querySelector(".plot").getBoundingClientRect();
    pointAt((event.clientX - box.left) / box.width);
  };
  element.onpointerleave = element.onblur = () => pointAt(null);
  element.onkeydown = (event) => {
    const step = { ArrowLeft: -0.02, ArrowRight: 0.02 }[event.key];
    if (step) pointAt((pointed ?? 1) + step);
  };
  return { element, draw };
}
