// The rows that were set aside, and why.

import { get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, moment, plural, sentence } from "../../lib/format.js";
import { card, live } from "../../parts/blocks.js";
import { grid, value } from "../../parts/grid.js";
import { empty } from "../../parts/notice.js";

const most = 100;

/** @param {import("./frame.js").Tab} tab */
export function rejectedTab({ path, signal }) {
  return live(signal, 5000, async (shown) => {
    const { rejected, kept } = await get(`${path}/rejected`, { signal: shown, query: { limit: most } });
    if (rejected.length === 0) {
      return card("Rejected rows", null, empty("No row has been set aside", "Rows that a write skips, or that fail to merge, are kept here for a week."));
    }
    return card("Rejected rows", kept > rejected.length ? `the latest ${most} of ${count(kept)}` : plural(kept, "row"), grid([
      { title: "Time", class: "minor", cell: (r) => r.time && moment(r.time) },
      { title: "Line", class: "number", cell: (r) => count(r.line) },
      { title: "Column", class: "minor", cell: (r) => r.column },
      { title: "Value", class: "minor", cell: (r) => r.value && value(r.value, 40) },
      { title: "Reason, and the row", class: "wrap lead", cell: (r) => [h("p", sentence(r.reason)), r.row && h("p.muted", value(r.row, 400))] },
    ], rejected.toReversed()));
  });
}
