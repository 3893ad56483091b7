// Who is signed in. The token travels only in a header: with no cookie, another site has nothing to borrow.

import { parentOf, within } from "./names.js";

const stored = "frazil.token";
const rights = ["read", "write", "admin"];

export const session = {
  /** @type {{name: string, grants: {right: string, namespace?: string, table?: string}[]}} */
  caller: { name: "", grants: [] },
  /** Why the last session ended, for the sign-in page. */
  ended: "",

  get token() {
    return sessionStorage.getItem(stored) ?? localStorage.getItem(stored) ?? "";
  },

  /** Keeps a token for this tab, or if it is to be remembered, for this browser. */
  begin(token, remember) {
    (remember ? localStorage : sessionStorage).setItem(stored, token);
  },

  end(reason) {
    sessionStorage.removeItem(stored);
    localStorage.removeItem(stored);
    this.ended = reason;
  },
};

/** Says which right on a table the caller lacks, or gives "". It only spares a refusal: the server decides. */
export function lacks(right, table) {
  const covers = (grant) => (grant.table ? grant.table === table : within(parentOf(table), grant.namespace ?? ""));
  return holds(right, covers) ? "" : `${session.caller.name} needs the right ${right} on ${table}`;
}

/** Says why the caller can create a table nowhere, or gives "". */
export function lacksToCreate() {
  return holds("write", (grant) => !grant.table) ? "" : `${session.caller.name} needs the right write on a namespace`;
}

function holds(right, covers) {
  return session.caller.grants.some((grant) => rights.indexOf(grant.right) >= rights.indexOf(right) && covers(grant));
}
