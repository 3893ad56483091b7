// Modal dialogs. The browser's own element keeps the focus inside, closes at Escape, and gives the focus back.

import { h } from "../lib/dom.js";

/**
 * @param {string} title
 * @param {(dialog: HTMLDialogElement, closed: AbortSignal) => import("../lib/dom.js").Child} content
 */
export function openDialog(title, content) {
  const closed = new AbortController();
  const dialog = h("dialog", { "aria-label": title }, h("h2", title));
  dialog.append(h("div.stack", content(dialog, closed.signal)));
  dialog.addEventListener("close", () => {
    closed.abort();
    dialog.remove();
  });
  addEventListener("hashchange", () => dialog.close(), { signal: closed.signal });
  document.body.append(dialog);
  dialog.showModal();
}
