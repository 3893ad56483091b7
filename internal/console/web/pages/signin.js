// Asks for a token.

import { ApiError, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { checkbox, field, form, input } from "../parts/form.js";
import { notice } from "../parts/notice.js";

/** @param {() => void} signedIn called once the session has a token that works */
export function signInPage(signedIn) {
  // With no name, the field could not reach a URL even if the browser submitted the form itself.
  const secret = input({ id: "token", type: "password", required: true, autocomplete: "current-password" });
  const remember = h("input", { type: "checkbox" });
  async function submit() {
    const token = secret.value.trim();
    const sendable = /^[ -~]+$/.test(token); // as a header
    if (!sendable || !(await get("/api/v1/caller", { token })).name) {
      throw new ApiError({ code: 401, message: "This token is wrong, has expired or has been revoked." });
    }
    session.begin(token, remember.checked);
    signedIn();
  }
  document.title = "Sign in · Frazil";
  return h("div.card.signin", h("div.body.stack",
    h("h1", "Sign in"),
    session.ended && notice("warning", h("p", session.ended)),
    form(submit, [
      field("Token", secret, "The admin's token, a principal's NAME:SECRET, or an access token. You see what its grants allow."),
      checkbox("Stay signed in on this browser", remember),
    ], h("button.primary", "Sign in")),
  ));
}
