// The first page: whether data flows, what needs attention, and which tables are behind.

import { h, patch } from "../lib/dom.js";
import { bytes, compact, count, duration, plural } from "../lib/format.js";
import { link } from "../lib/router.js";
import { onStatus } from "../lib/status.js";
import { card } from "../parts/blocks.js";
import { liveChart } from "../parts/chart.js";
import { grid } from "../parts/grid.js";
import { icon } from "../parts/icon.js";
import { attentionItem } from "../parts/notice.js";
import { noTables, severities, tableColumns, urgency } from "../parts/tablelist.js";

const [itemsShown, mostItems, tablesShown] = [3, 200, 8];

/** @type {import("../parts/chart.js").Chart[]} */
const charts = [
  { title: "Write rate", series: [{ of: (p) => p.rows_per_second }], format: compact, unit: "rows/s", note: (_, p) => `${bytes(p.bytes_per_second)}/s` },
  { title: "Freshness", series: [{ of: (p) => p.freshness_seconds }], format: duration, note: () => "oldest write not in the lake" },
  { title: "Write latency", series: [{ label: "p99", of: (p) => p.ack_p99_seconds || null }], format: duration, note: () => "until durable" },
  {
    title: "Lookup latency",
    series: [{ label: "p50", of: (p) => p.lookup_p50_seconds || null }, { label: "p99", of: (p) => p.lookup_p99_seconds || null }],
    format: duration,
    note: (_, p) => `${compact(p.lookups_per_second)} lookups/s`,
  },
  { title: "Memory", series: [{ of: (p) => p.memory_bytes }], format: bytes, binary: true, note: (s) => `of ${bytes(s.resources.memory_limit_bytes)}` },
  { title: "Disk", series: [{ of: (p) => p.disk_used_bytes }], format: bytes, binary: true, note: (s) => `${bytes(s.resources.disk_free_bytes)} free` },
];

/** @param {import("../lib/router.js").Visit} visit */
export function overviewPage({ signal }) {
  const [head, tables] = [h("div.stack"), h("div")];
  const drawn = charts.map(liveChart);
  const panel = h("div.charts", drawn.map((chart) => chart.element));
  onStatus(signal, (status) => {
    patch(head, verdict(status), attention(status.attention), status.tables.length === 0 && h("section.card", noTables()));
    for (const chart of drawn) chart.draw(status);
    patch(tables, status.tables.length > 0 && leadingTables(status));
  });
  return h("div.stack", h("h1.unseen", "Overview"), head, panel, tables);
}

/** Says in one line how things stand. */
function verdict({ tables, attention: items }) {
  const written = tables.filter((table) => table.rows_per_second > 0);
  const rate = written.reduce((sum, table) => sum + table.rows_per_second, 0);
  const furthest = tables.reduce((a, b) => (b.freshness_seconds > a.freshness_seconds ? b : a), { freshness_seconds: 0 });
  const errors = items.filter((item) => item.severity === "error");
  const failing = new Set(errors.map((item) => item.table));
  const flow = written.length > 0 ? "Data is flowing" : "No writes are arriving";
  let [tone, title] = [written.length > 0 ? "ok" : "info", flow];
  if (errors.length > 0) {
    const who = errors.some((item) => !item.table) ? "The server needs" : failing.size > 1 ? `${count(failing.size)} tables need` : `${errors[0].table} needs`;
    [tone, title] = ["error", `${who} attention`];
  } else if (items.length > 0) {
    [tone, title] = ["warning", `${flow}, with ${plural(items.length, "warning")}`];
  }
  return h("header.verdict", { class: tone }, icon(tone), h("div",
    h("p.headline", title),
    h("p.muted",
      written.length > 0 ? `${compact(rate)} rows a second into ${count(written.length)} of ${plural(tables.length, "table")}. ` : `${plural(tables.length, "table")}. `,
      furthest.name ? `Furthest behind is ${furthest.name}, by ${duration(furthest.freshness_seconds)}. ` : tables.length > 0 && "The lake holds every write. ",
      items.length === 0 && "Nothing needs attention.",
    ),
  ));
}

function attention(items) {
  const sorted = items.toSorted((a, b) => (b.severity === "error") - (a.severity === "error")).slice(0, mostItems);
  const draw = (some) => some.map((item) => attentionItem(item, true));
  return items.length > 0 && h("section.attention", { "aria-label": "Needs attention" },
    draw(sorted.slice(0, itemsShown)),
    items.length > itemsShown && h("details", h("summary", `${count(items.length - itemsShown)} more`), h("div.attention", draw(sorted.slice(itemsShown)))),
  );
}

function leadingTables(status) {
  const marks = severities(status);
  const rows = status.tables.map((table) => ({ ...table, severity: marks.get(table.name) })).sort(urgency).slice(0, tablesShown);
  return card(status.tables.length > tablesShown ? "Tables that are behind or busiest" : "Tables",
    h("a", { href: link(["tables"]) }, status.tables.length > tablesShown ? `All ${count(status.tables.length)}` : "All tables"),
    grid(tableColumns, rows));
}
