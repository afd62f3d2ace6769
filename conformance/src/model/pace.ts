import { type ManualClock, sleep, systemClock, type Timing } from '@ackord/core';
import type { LeaseLength, When } from './steps.ts';

const HOUR = 3_600_000;
/** Covers the rounding of two clocks, and a timer that fires a little early. */
const SLACK = 3;
export const FIXED_TIMES: Partial<Record<When, number>> = { past: Date.UTC(2020, 0), distantAt: Date.UTC(2200, 0) };

/** The steps took so long that something may have fallen due before its `elapse`. The run proves nothing. */
export class Overrun extends Error {}

/**
 * Ties the model's time to a store's clock, which nobody can stop. All that is set to happen soon takes at least one
 * `unit`, so the store and the model agree for as long as the steps before the next `elapse` take less than that.
 */
export class Pace {
  readonly #unit: number;
  readonly #manual: ManualClock | undefined;
  /** Nothing falls due before this. */
  #quietUntil = Number.POSITIVE_INFINITY;
  /** All that is to fall due has by then. */
  #allDueAt = Number.NEGATIVE_INFINITY;
  /** The longest short wait that the coming call sets. */
  #longest = 0;

  constructor(unit: number, manual: ManualClock | undefined) {
    this.#unit = unit;
    this.#manual = manual;
  }

  timing(when: When): Timing {
    if (when === 'now') return {};
    if (when === 'distant') return { delay: HOUR };
    if (when === 'soon' || when === 'later') return { delay: this.#short(when === 'soon' ? 1 : 2) };
    return { at: FIXED_TIMES[when] };
  }

  lease(length: LeaseLength): number {
    return length === 'short' ? this.#short(1) : HOUR;
  }

  /** Awaits a call to the store, and throws {@link Overrun} if its answer came too late to be judged. */
  async call<Result>(answer: Promise<Result>): Promise<Result> {
    const result = await answer;
    if (this.#now() >= this.#quietUntil) throw new Overrun();
    if (this.#longest > 0) {
      this.#allDueAt = Math.max(this.#allDueAt, this.#now() + this.#longest + SLACK);
      this.#longest = 0;
      // So that the next call's due times are later than this one's.
      await this.wait(SLACK);
    }
    return result;
  }

  /** For a claim that has due entries to move, which a store may stop waiting for after half a short lease. */
  async hurried<Result>(ask: () => Promise<Result>): Promise<Result> {
    const askedAt = this.#now();
    const result = await ask();
    if (this.#now() - askedAt >= this.#unit / 2 - SLACK) this.#quietUntil = askedAt;
    return result;
  }

  async elapse(): Promise<void> {
    while (this.#now() < this.#allDueAt) await this.wait(this.#allDueAt - this.#now());
    this.#quietUntil = Number.POSITIVE_INFINITY;
  }

  async wait(ms: number): Promise<void> {
    if (this.#manual) this.#manual.advanceTo(this.#manual.now() + ms);
    else await sleep(systemClock, ms);
  }

  #short(units: number): number {
    this.#quietUntil = Math.min(this.#quietUntil, this.#now() + this.#unit - SLACK);
    this.#longest = Math.max(this.#longest, units * this.#unit);
    return units * this.#unit;
  }

  #now(): number {
    return this.#manual?.now() ?? performance.now();
  }
}
