// What surrounds every page: the top bar, and the word that the server is lost.

import { h, patch } from "../lib/dom.js";
import { clock, sentence } from "../lib/format.js";
import { link } from "../lib/router.js";
import { session } from "../lib/session.js";
import { currentStatus } from "../lib/status.js";
import { findTable, showKeys } from "./keys.js";
import { icon } from "./icon.js";

const storedTheme = "frazil.theme";
const root = document.documentElement;
root.dataset.theme = localStorage.getItem(storedTheme) ?? "";

/** Switches between light and dark. A choice that is the system's own is forgotten, so the console follows the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "" : next;
  localStorage.setItem(storedTheme, root.dataset.theme);
}

/** @param {import("../lib/router.js").Route[]} routes none before sign-in */
export function drawBar(routes, signOut) {
  const inside = routes.length > 0;
  const tool = (name, label, onclick) => h("button.quiet.square", { type: "button", class: name, title: label, "aria-label": label, onclick }, icon(name));
  document.querySelector("#top").replaceChildren(h("div.bar",
    h("button.skip", { type: "button", onclick: () => document.querySelector("main").focus() }, "Skip to the page"),
    h("a.brand", { href: link([]), "aria-label": "Frazil" }, h("img", { src: "/ui/logo.svg", alt: "", width: 24, height: 24 }), h("span", "Frazil")),
    h("nav", { "aria-label": "Sections" }, routes.filter((route) => route.key).map((route) => h("a", { href: `#/${route.path}` }, route.section))),
    inside && h("button.find", { type: "button", onclick: findTable }, icon("search"), "Find a table", h("kbd", "/")),
    inside && tool("keyboard", "Keyboard shortcuts", () => showKeys(routes)),
    tool("theme", "Switch between light and dark", switchTheme),
    inside && session.token && [h("span.caller", session.caller.name), tool("leave", "Sign out", signOut)],
  ));
}

export function markSection(route) {
  for (const entry of document.querySelectorAll("#top nav a")) entry.ariaCurrent = entry.textContent === route.section ? "page" : null;
}

/** @param {Error | null} error of the latest request for the status */
export function showConnection(error) {
  const last = error && currentStatus();
  document.body.classList.toggle("stale", Boolean(error));
  patch(document.querySelector("#connection"), error && h("p",
    h("strong", error.code === 0 ? "The server does not answer. " : `${sentence(error.message)} `),
    last && `What you see is from ${clock(last.time)}. `,
    "The console keeps trying.",
  ));
}
