// Follows a table's changelog at a cost that does not grow with its rate.
//
// Lines stay text until they are shown, and only the latest are kept. When more arrive in a second than the budget allows,
// the reader hangs up, rests, and joins again at the head. So a fast table is sampled, and costs the server little too.

import { ApiError, answered, noAnswer, open } from "./api.js";
import { parse } from "./json.js";
import { poll } from "./live.js";
import { tablePath } from "./names.js";

const budget = 1 << 20; // characters a second
const rest = 1500;
const shortLog = 256 << 10;

/** Stands among the lines where some were skipped. */
export const gap = Symbol("gap");

/**
 * Picks a start that shows the latest changes of a quiet table too, since the API cannot count back from the head. The
 * latest snapshot may be a compaction, long after any write, so it looks further and further back from that.
 */
async function startOf(table, path, signal) {
  if (table.changelog.bytes <= shortLog) return "earliest";
  const [committed, oldest] = [table.statistics.snapshot_time, table.changelog.since].map(Date.parse);
  for (let back = 2000; committed - back > oldest; back *= 4) {
    const from = new Date(committed - back).toISOString();
    const reader = (await open("GET", path, { signal, query: { from } })).body.getReader();
    const { done } = await answered(reader.read());
    await answered(reader.cancel());
    if (!done) return from;
  }
  return "earliest";
}

export class Follower {
  /** The latest events, oldest first. @type {(string | typeof gap)[]} */
  lines = [];
  connected = false;
  /** When lines were last skipped, by performance.now. */
  skippedAt = -Infinity;
  /** @type {Error | null} */
  error = null;
  #from;
  #keep;
  #path;
  #table;

  /** @param {object} table its description @param {number} keep how many lines */
  constructor(table, keep) {
    this.#path = `${tablePath(table.name)}/changes`;
    this.#table = table;
    this.#keep = keep;
  }

  /** Reads until the signal ends. After a break it goes on from the last event. */
  follow(signal) {
    poll(signal, rest, (shown) => this.#read(shown), (error) => {
      if (error.code === 410) this.#skip();
      else this.error = error;
    });
  }

  async #read(signal) {
    this.#from ??= await startOf(this.#table, this.#path, signal);
    const response = await open("GET", this.#path, { signal, query: { from: this.#from, follow: true } });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    this.#from = response.headers.get("Frazil-Cursor");
    [this.connected, this.error] = [true, null];
    try {
      let [partial, spent, since] = ["", 0, performance.now()];
      while (spent < budget) {
        const { value, done } = await answered(reader.read());
        if (done) throw noAnswer();
        const lines = value.split("\n");
        lines[0] = partial + lines[0];
        partial = lines.pop();
        if (performance.now() - since > 1000) [spent, since] = [0, performance.now()];
        // Only whole lines count, or a row larger than the budget would never be shown.
        spent += lines.reduce((sum, line) => sum + line.length, 0);
        this.#take(lines.filter(Boolean));
      }
      this.#skip();
    } finally {
      this.connected = false;
      reader.cancel().catch(() => {}); // it repeats the error that ended the read
    }
  }

  #take(lines) {
    const late = lines.at(-1)?.startsWith('{"error"') && lines.pop();
    if (lines.length) {
      this.#from = parse(lines.at(-1)).cursor;
      this.lines = this.lines.concat(lines).slice(-this.#keep);
    }
    if (late) throw new ApiError(parse(late).error);
  }

  #skip() {
    this.#from = "latest";
    this.skippedAt = performance.now();
    if (this.lines.at(-1) !== gap) this.lines = [...this.lines, gap];
  }
}
