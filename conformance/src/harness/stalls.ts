const TICK = 10;
/** Timers are this late even on an idle machine. */
const JITTER = 3;

/** Measures how long this process could not run, so that a busy machine is not blamed on the adapter. */
export class StallMeter {
  longest = 0;
  #total = 0;
  #last = performance.now();
  readonly #timer = setInterval(() => this.total(), TICK).unref();

  /** Milliseconds stalled so far. */
  total(): number {
    const now = performance.now();
    const stall = now - this.#last - TICK;
    this.#last = now;
    if (stall > JITTER) this.#total += stall;
    this.longest = Math.max(this.longest, stall);
    return this.#total;
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
