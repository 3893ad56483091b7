// The nodes, and what each has left.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, bytes, compact, count, percent } from "../lib/format.js";
import { serverTime } from "../lib/status.js";
import { facts, live, meter, stateBadge } from "../parts/blocks.js";

/** @param {import("../lib/router.js").Visit} visit */
export function nodesPage({ signal }) {
  return h("div.stack",
    h("header.heading", h("h1", "Nodes")),
    live(signal, 2000, async (shown) => (await get("/api/v1/cluster", { signal: shown })).nodes.map(nodeCard)),
  );
}

function nodeCard(node) {
  const r = node.resources;
  return h("section.card.node",
    h("header", h("div.title", h("h2", node.id), stateBadge(node.state))),
    h("div.body.halves",
      facts([
        ["Address", h("code", node.url)],
        ["Role", node.active ? `${node.role}, active` : node.role],
        ["Buckets", count(node.buckets)],
        ["Version", node.version],
        ["Started", ago(node.started, serverTime())],
      ]),
      r && h("div.gauges",
        gauge("CPU", r.cpu_cores_used, r.cpu_cores, compact, " cores"),
        gauge("Memory", r.memory_bytes, r.memory_limit_bytes, bytes),
        gauge("Disk", r.disk_used_bytes, r.disk_used_bytes + r.disk_free_bytes, bytes),
        gauge("Changelogs", r.log_bytes, r.log_limit_bytes, bytes),
        gauge("Write buffer", r.buffer_bytes, r.buffer_limit_bytes, bytes),
      ),
    ),
  );
}

function gauge(label, used, limit, format, unit = "") {
  const share = limit ? used / limit : 0;
  return [
    h("span", label),
    meter(share, share > 0.9 ? "warning" : ""),
    h("span.number", `${format(used)} of ${format(limit)}${unit}`),
    h("span.number.muted", percent(share)),
  ];
}
