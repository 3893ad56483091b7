// Every page of the console. To add one, write a module in pages/ and give it a line here.

import { createPage } from "./pages/create.js";
import { nodesPage } from "./pages/nodes.js";
import { overviewPage } from "./pages/overview.js";
import { plainTablePage, viewPage } from "./pages/plain.js";
import { tablePage } from "./pages/table/frame.js";
import { tablesPage } from "./pages/tables.js";

/** @type {import("./lib/router.js").Route[]} */
export const routes = [
  { path: "", page: overviewPage, section: "Overview", key: "o" },
  { path: "tables", page: tablesPage, section: "Tables", key: "t" },
  { path: "tables/:name", page: tablePage, section: "Tables" },
  { path: "tables/:name/:tab", page: tablePage, section: "Tables" },
  { path: "iceberg/:name", page: plainTablePage, section: "Tables" },
  { path: "views/:name", page: viewPage, section: "Tables" },
  { path: "create", page: createPage, section: "Tables" },
  { path: "nodes", page: nodesPage, section: "Nodes", key: "n" },
];
