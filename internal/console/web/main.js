// Starts the console: finds out who is calling, and then shows the page that the address names.

import { get, unauthorized } from "./lib/api.js";
import { poll } from "./lib/live.js";
import { startRouter } from "./lib/router.js";
import { session } from "./lib/session.js";
import { watchStatus } from "./lib/status.js";
import { signInPage } from "./pages/signin.js";
import { listenForKeys } from "./parts/keys.js";
import { failure, failedPage } from "./parts/notice.js";
import { drawBar, markSection, showConnection } from "./parts/shell.js";
import { routes } from "./routes.js";

const main = document.querySelector("main");
let lifetime = new AbortController();

/** Ends all that was shown to the last caller, and begins again with the token that the session has now. */
function start() {
  lifetime.abort();
  const { signal } = (lifetime = new AbortController());
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  session.caller = { name: "", grants: [] };
  drawBar([], signOut);
  showConnection(null);

  let entered = false;
  // Grants change, so it goes on asking.
  poll(signal, () => (entered ? 30_000 : 2000), async () => {
    session.caller = await get("/api/v1/caller", { signal });
    if (!session.caller.name) return askForToken();
    if (!entered) enter(signal);
    entered = true;
  }, (error) => entered || main.replaceChildren(failure(error)));
}

/** @param {AbortSignal} signal */
function enter(signal) {
  drawBar(routes, signOut);
  listenForKeys(routes, signal);
  startRouter({ routes, main, signal, ready: watchStatus(signal, showConnection), onRoute: markSection, failed: failedPage });
}

function askForToken() {
  lifetime.abort();
  if (session.token) {
    session.end("Your token is no longer valid. Sign in again.");
    return start();
  }
  main.replaceChildren(signInPage(start));
  main.querySelector("input").focus();
}

function signOut() {
  session.end("");
  start();
}

unauthorized.addEventListener("refused", start);
start();
