import assert from 'node:assert/strict';

/** Checks that the messages numbered 0 to `count - 1` each arrive once. */
export class Tally {
  handled = 0;
  #seen;
  #duplicates = 0;
  #strays = 0;
  #finish;
  #finished = new Promise((resolve) => {
    this.#finish = resolve;
  });

  constructor(count) {
    this.#seen = new Uint8Array(count);
  }

  add(n) {
    if (this.#seen[n] === undefined) this.#strays++;
    else if (this.#seen[n]) this.#duplicates++;
    else {
      this.#seen[n] = 1;
      if (++this.handled === this.#seen.length) this.#finish();
    }
  }

  /** Stops waiting for the rest. */
  giveUp() {
    this.#finish();
  }

  /** Resolves once all have arrived, and rejects if none arrives for `patienceMs`. */
  async all(patienceMs = 20_000) {
    let timer;
    const stalled = new Promise((_, reject) => {
      let before = this.handled;
      timer = setInterval(() => {
        if (this.handled === before) reject(new Error(`only ${before} of ${this.#seen.length} messages arrived`));
        before = this.handled;
      }, patienceMs);
    });
    await Promise.race([this.#finished, stalled]).finally(() => clearInterval(timer));
  }

  /** Throws unless every message either arrived once, or is among the `left` that the store still has. */
  verify(left) {
    assert.equal(this.#strays, 0, `${this.#strays} messages arrived that were never sent`);
    assert.equal(this.#duplicates, 0, `${this.#duplicates} messages arrived twice`);
    const missing = this.#seen.length - this.handled;
    assert.equal(left, missing, `${missing} messages were not handled, but the store has ${left}`);
  }
}
