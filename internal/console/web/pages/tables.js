// Namespaces and what they hold, with search.

import { walkCatalog } from "../lib/catalog.js";
import { h, patch } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { levelsOf, nameOf } from "../lib/names.js";
import { link, remember } from "../lib/router.js";
import { currentStatus, onStatus } from "../lib/status.js";
import { input } from "../parts/form.js";
import { grid } from "../parts/grid.js";
import { empty, failure } from "../parts/notice.js";
import { createActions, noTables, severities, tableColumns } from "../parts/tablelist.js";

const pageSize = 50;
const collator = new Intl.Collator(undefined, { numeric: true });

/** @param {import("../lib/router.js").Visit} visit */
export function tablesPage({ query, signal }) {
  const state = { namespace: query.get("namespace") ?? "", q: query.get("q") ?? "", sort: query.get("sort") ?? "" };
  /** What the walk of the catalog has found so far. */
  const catalog = { namespaces: [], others: [], error: null };
  let shown = pageSize;
  const search = input({ id: "search", type: "search", placeholder: "Search by name", "aria-label": "Search tables", value: state.q, "data-focus": query.has("find") });
  const [head, side, list] = [h("header.heading"), h("nav.namespaces", { "aria-label": "Namespaces" }), h("div")];

  function change(changes) {
    remember(Object.assign(state, changes));
    shown = pageSize;
    draw();
  }

  function draw() {
    const all = entries(currentStatus(), catalog.others);
    const words = state.q.toLowerCase().split(/\s+/);
    const matching = all.filter((table) => words.every((word) => table.name.toLowerCase().includes(word)));
    const found = matching.filter((table) => !state.namespace || table.name.startsWith(`${state.namespace}.`)).sort(order(state.sort));
    patch(head, h("h1", "Tables", state.namespace && h("span.muted", ` in ${state.namespace}`)), h("div.actions", createActions(state.namespace)));
    patch(side, namespaceLinks(catalog.namespaces, matching, state, change));
    patch(list,
      catalog.error && failure(catalog.error),
      found.length > 0 ? grid(sortable(state.sort, change), found.slice(0, shown), Infinity) : nothing(all, state),
      found.length > shown && h("p.foot", `${count(shown)} of ${count(found.length)}`,
        h("button.small", { type: "button", onclick: () => ((shown *= 4), draw()) }, "Show more")),
    );
  }

  search.oninput = () => change({ q: search.value });
  onStatus(signal, draw);
  walkCatalog(signal, (namespace, tables, views) => {
    const streaming = new Set(currentStatus().tables.map((table) => table.name));
    catalog.namespaces.push(namespace);
    const plain = tables.filter((name) => !streaming.has(name));
    catalog.others = catalog.others.concat(plain.map((name) => ({ name, kind: "iceberg" })), views.map((name) => ({ name, kind: "views" })));
  }).catch((error) => (catalog.error = error.code === 0 ? null : error)).then(() => signal.aborted || draw());

  return h("div.stack",
    head,
    h("div.browser", side, h("section.card", { onkeydown: (event) => move(event, search, list) }, h("div.search", search), list)),
  );
}

/** @returns {import("../parts/tablelist.js").Listed[]} */
function entries(status, others) {
  const marks = severities(status);
  const streaming = new Set(status.tables.map((table) => table.name));
  return [...status.tables.map((table) => ({ ...table, severity: marks.get(table.name) })), ...others.filter((other) => !streaming.has(other.name))];
}

/** Orders by name, by state with the running tables last, or by a figure with the largest first. */
function order(key) {
  const rank = (table) => (key === "state" ? Number(Boolean(table.state) && table.state !== "running") : Number(table[key]) || 0);
  return (a, b) => (key && rank(b) - rank(a)) || collator.compare(a.name, b.name);
}

function sortable(sort, change) {
  return tableColumns.map(({ key, title, ...column }) => ({
    ...column,
    title: key ? h("button.sort", { type: "button", onclick: () => change({ sort: key === "name" ? "" : key }) }, title) : title,
    sorted: key === (sort || "name") ? (sort ? "descending" : "ascending") : null,
  }));
}

/** Lists the namespaces as a tree, each with how many of the matching tables lie in it or below. */
function namespaceLinks(known, tables, state, change) {
  const counts = new Map(known.map((name) => [name, 0]));
  for (const table of tables) {
    const levels = levelsOf(table.name);
    for (let depth = 1; depth < levels.length; depth++) {
      const name = nameOf(levels.slice(0, depth));
      counts.set(name, (counts.get(name) ?? 0) + 1);
    }
  }
  const path = (name) => levelsOf(name).join("\t"); // which sorts a namespace's children straight after it
  const entry = (namespace, label, n, depth) => h("a", {
    href: link(["tables"], { ...state, namespace }),
    class: `depth-${Math.min(depth, 4)}`,
    title: namespace,
    "aria-current": namespace === state.namespace && "true",
    onclick: (event) => event.ctrlKey || event.metaKey || (event.preventDefault(), change({ namespace })),
  }, h("span", label), h("span.hint", count(n)));
  return [
    entry("", "All namespaces", tables.length, 1),
    [...counts].sort(([a], [b]) => collator.compare(path(a), path(b))).map(([name, n]) => entry(name, levelsOf(name).at(-1), n, levelsOf(name).length)),
  ];
}

function nothing(all, { q, namespace }) {
  if (all.length === 0) return noTables();
  if (!q) return empty(`${namespace} holds no tables`);
  return empty(`No table matches “${q}”`, namespace ? `Only ${namespace} was searched.` : "Every word must be in the name.");
}

/** Lets the arrow keys lead from the search through its results, and Enter open the first. */
function move(event, search, list) {
  const stops = [search, ...list.querySelectorAll("a.name")];
  const at = stops.indexOf(event.target);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Enter" && at === 0) stops[1]?.click();
  if (!step || at < 0) return;
  event.preventDefault();
  stops[at + step]?.focus();
}
