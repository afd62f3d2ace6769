import { Cron } from 'croner';
import { describeError, UsageError } from '../errors.ts';
import { show } from '../options.ts';

const HOUR = 3_600_000;
/** No clock is set back by more than this. */
const LONGEST_REPEAT = 3 * HOUR;

/**
 * The ticks of a cron expression in a time zone. When the clocks change, one that names its hours ticks once for each
 * time of day: at its first occurrence, or at the change if that time is skipped. One that runs every hour follows
 * elapsed time, so it has no gap.
 */
export class Ticks {
  /** Matches times of day, read as if they were UTC. */
  readonly #cron: Cron;
  readonly #namesHours: boolean;
  readonly #zone: Intl.DateTimeFormat | undefined;

  constructor(expression: string, timeZone: string) {
    try {
      // croner would take text with a colon for a date.
      if (typeof expression !== 'string' || expression.includes(':')) throw new Error('it must have 5 or 6 fields');
      this.#cron = new Cron(expression, { timezone: 'UTC' });
    } catch (cause) {
      throw new UsageError(`${show(expression)} is not a cron expression: ${describeError(cause)}`, { cause });
    }
    try {
      this.#zone =
        timeZone === 'UTC' ? undefined : new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
    } catch (cause) {
      throw new UsageError(`timeZone must be an IANA name such as "Europe/Paris", not ${show(timeZone)}`, { cause });
    }
    const first = this.#match(0);
    const day = first - (first % (24 * HOUR));
    const ticksInHour = (hour: number) => this.#match(day + hour * HOUR - 1) < day + (hour + 1) * HOUR;
    this.#namesHours = !Array.from({ length: 24 }, (_, hour) => hour).every(ticksInHour);
  }

  /** The first tick later than `time`, or infinity if there is none. */
  after(time: number): number {
    let from = time;
    let offset = this.#offsetAt(time);
    for (;;) {
      const tick = this.#match(from + offset) - offset;
      if (!Number.isFinite(tick)) return tick;
      if (this.#offsetAt(tick) === offset) {
        if (!this.#namesHours || !this.#isRepeat(tick, offset)) return tick;
        from = tick;
        continue;
      }
      const change = this.#findChange(from, tick, offset);
      const newOffset = this.#offsetAt(change);
      if (this.#namesHours && tick + offset < change + newOffset) return change;
      from = change - 1;
      offset = newOffset;
    }
  }

  /** The last tick in `(since, time]`, without visiting all those before it. */
  lastBetween(since: number, time: number): number | undefined {
    for (let reach = 1000; ; reach *= 2) {
      let last: number | undefined;
      for (let tick = this.after(Math.max(since, time - reach)); tick <= time; tick = this.after(tick)) last = tick;
      if (last !== undefined || time - reach <= since) return last;
    }
  }

  #match(wallTime: number): number {
    if (!Number.isFinite(wallTime)) return Number.POSITIVE_INFINITY;
    return this.#cron.nextRun(new Date(wallTime))?.getTime() ?? Number.POSITIVE_INFINITY;
  }

  /** Whether the clocks showed this time of day once already. */
  #isRepeat(time: number, offset: number): boolean {
    const setBack = this.#offsetAt(time - LONGEST_REPEAT) - offset;
    return setBack > 0 && this.#offsetAt(time - setBack) !== offset;
  }

  /** A moment in `(from, to]` at which the zone leaves `offset`. */
  #findChange(from: number, to: number, offset: number): number {
    let [before, after] = [from, to];
    while (after - before > 1) {
      const middle = Math.floor((before + after) / 2);
      if (this.#offsetAt(middle) === offset) before = middle;
      else after = middle;
    }
    return after;
  }

  #offsetAt(time: number): number {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(this.#zone?.format(time) ?? '') ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  }
}
