// The form that defines a streaming table.

import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { link } from "../lib/router.js";
import { lacksToCreate } from "../lib/session.js";
import { card } from "../parts/blocks.js";
import { checkbox, field, form, input, select } from "../parts/form.js";
import { icon } from "../parts/icon.js";
import { notice, toast } from "../parts/notice.js";
import { mergeRules } from "../parts/schema.js";

const types = ["string", "long", "int", "double", "float", "decimal(12,2)", "boolean", "timestamptz", "timestamp", "date", "time", "uuid", "binary"];
const aggregates = [
  "last_non_null", "sum", "product", "count", "min", "max", "first", "last", "first_non_null",
  "bool_and", "bool_or", "listagg", "collect", "merge_map", "rbm32", "rbm64",
];

/** @param {import("../lib/router.js").Visit} visit */
export function createPage({ query }) {
  const namespace = query.get("namespace");
  const name = input({ id: "name", required: true, placeholder: "shop.orders", value: namespace && `${namespace}.`, "data-focus": true });
  const merge = select({ id: "merge" }, Object.entries(mergeRules).map(([rule, meaning]) => [rule, `${rule}: ${meaning}`]));
  const columns = h("div.columns", { "data-merge": "upsert" }, columnRow("id", "long", true), columnRow());
  const more = {
    partition_by: input({ placeholder: "region, day(at)" }),
    sort_by: input({ placeholder: "at desc" }),
    indexes: input({ placeholder: "region" }),
    version_column: input({ placeholder: "updated_at" }),
    buckets: input({ type: "number", min: 1, max: 1024, value: 4, required: true }),
    format_version: select({}, [["2", "2: position deletes"], ["3", "3: deletion vectors"]]),
  };
  merge.onchange = () => (columns.dataset.merge = merge.value);
  name.setSelectionRange(name.value.length, name.value.length);

  function addColumn() {
    columns.append(columnRow());
    columns.lastChild.querySelector("input").focus();
  }

  async function submit() {
    const body = { name: name.value.trim(), merge: merge.value, ...readColumns(columns, merge.value), ...readOptions(more) };
    const table = await send("POST", "/api/v1/tables", { body });
    toast(`Created ${table.name}.`);
    location.hash = link(["tables", table.name]);
  }

  return h("div.stack.slim",
    h("header.heading", h("div", h("p.crumbs", h("a", { href: link(["tables"]) }, "Tables")), h("h1", "Create a table"))),
    lacksToCreate() && notice("warning", h("p", `${lacksToCreate()}.`)),
    form(submit, [
      h("section.card", h("div.body.stack",
        field("Name", name, "A namespace, a dot, and the table. A missing namespace is created."),
        field("Merge rule", merge, "What a write does to a key that has a row. It cannot be changed later."),
      )),
      card("Columns", null, h("div.body.stack",
        columns,
        h("div", h("button.small", { id: "add-column", type: "button", onclick: addColumn }, "Add a column")),
        h("datalist", { id: "types" }, types.map((type) => h("option", { value: type }))),
      )),
      h("details.card", h("summary", "Partitions, indexes and more"), h("div.body.pairs",
        field("Partition by", more.partition_by, "Columns or transforms, as in Spark."),
        field("Sort by", more.sort_by, "The order of rows in large files."),
        field("Indexes", more.indexes, "Columns to look rows up by."),
        field("Version column", more.version_column, "A write with a lower version is ignored."),
        field("Buckets", more.buckets, "How many writers share the keys."),
        field("Iceberg format", more.format_version),
      )),
    ], [h("a.button", { href: link(["tables"]) }, "Cancel"), h("button.primary", "Create the table")]),
  );
}

function columnRow(name = "", type = "", key = false) {
  const remove = (event) => {
    event.currentTarget.closest("form").querySelector("#add-column").focus();
    row.remove();
  };
  const row = h("div.column",
    input({ class: "column-name", "aria-label": "Column name", placeholder: "name", value: name }),
    input({ class: "column-type", "aria-label": "Type", placeholder: "string", list: "types", value: type }),
    select({ "aria-label": "Aggregate" }, aggregates.map((aggregate) => [aggregate])),
    checkbox("Key", h("input", { type: "checkbox", checked: key })),
    h("button.quiet.square", { type: "button", title: "Remove the column", "aria-label": "Remove the column", onclick: remove }, icon("remove")),
  );
  return row;
}

/** Reads the rows that are filled in. The server judges them, since it has the clearer words. */
function readColumns(container, merge) {
  const [columns, key] = [[], []];
  for (const row of container.children) {
    const [name, type, aggregate, keyed] = row.querySelectorAll("input, select");
    if (!name.value.trim() && !type.value.trim()) continue;
    const inKey = keyed.checked && merge !== "append";
    columns.push({ name: name.value.trim(), type: readType(type.value.trim()), aggregate: merge === "aggregate" && !inKey ? aggregate.value : undefined });
    if (inKey) key.push(name.value.trim());
  }
  return { columns, primary_key: key };
}

/** A nested type is written as in Iceberg's JSON. */
function readType(text) {
  try {
    return text.startsWith("{") ? JSON.parse(text) : text || "string";
  } catch {
    return text;
  }
}

function readOptions(more) {
  // A comma within brackets or quotes belongs to its term.
  const terms = (control) => control.value.match(/(?:\([^)]*\)|"[^"]*"|`[^`]*`|[^,])+/g)?.map((term) => term.trim()).filter(Boolean);
  return {
    partition_by: terms(more.partition_by),
    sort_by: terms(more.sort_by),
    indexes: terms(more.indexes),
    version_column: more.version_column.value.trim(),
    buckets: Number(more.buckets.value),
    format_version: Number(more.format_version.value),
  };
}
