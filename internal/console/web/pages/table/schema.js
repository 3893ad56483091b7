// A table's columns, key, merge rule and settings.

import { h, patch } from "../../lib/dom.js";
import { card } from "../../parts/blocks.js";
import { empty } from "../../parts/notice.js";
import { columnsCard, propertiesCard } from "../../parts/schema.js";
import { definition } from "./summary.js";

/** @param {import("./frame.js").Tab} tab */
export function schemaTab({ onTable }) {
  const element = h("div.stack");
  onTable((table) => patch(element, table.unread ? card("Columns", null, empty("The table's metadata cannot be read")) : [
    columnsCard(table.columns, table),
    h("div.halves", card("Definition", null, h("div.body", definition(table))), propertiesCard(table.properties ?? {})),
  ]));
  return element;
}
