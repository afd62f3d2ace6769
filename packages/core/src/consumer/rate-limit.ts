import { type Duration, parseDuration } from '../duration.ts';
import type { Message } from '../message/message.ts';
import { checkFunction, checkInteger, checkOptions } from '../options.ts';

/** At most `limit` messages start in any span of `per`, over all processes. */
export interface RateLimit<Body = unknown> {
  readonly limit: number;
  readonly per: Duration;
  /** Gives each key a limit of its own, such as one for each customer. */
  by?(message: Message<Body>): string;
}

export function checkRateLimit(rateLimit: RateLimit | undefined): RateLimit | undefined {
  if (rateLimit === undefined) return undefined;
  checkOptions(rateLimit, ['limit', 'per', 'by'], 'rateLimit');
  const { limit, per, by } = rateLimit;
  if (by !== undefined) checkFunction(by, 'rateLimit.by');
  return { limit: checkInteger(limit, 'rateLimit.limit', 1), per: parseDuration(per, 'rateLimit.per', 1), by };
}

/** What one key has used of its limit. Times are the store's. */
export interface Usage {
  /** Starts that still count, oldest first: until when, and how many. */
  readonly starts: readonly (readonly [until: number, count: number])[];
  /** Nothing starts before this. */
  readonly heldUntil: number;
}

export const UNUSED: Usage = { starts: [], heldUntil: 0 };

/** Starts this close together are counted as one entry, which keeps a value small however high the limit. */
const ENTRIES_PER_SPAN = 32;

/** The arithmetic of a sliding window. */
export class Window {
  readonly limit: number;
  /** A little longer than asked, since a handler starts some time after it was admitted. */
  readonly span: number;
  readonly #step: number;

  constructor({ limit, per }: RateLimit) {
    const ms = parseDuration(per);
    this.limit = limit;
    this.span = ms + Math.min(Math.ceil(ms / 50), 20);
    this.#step = ms / ENTRIES_PER_SPAN;
  }

  /** Admits as many of `wanted` as fit now. */
  admit(usage: Usage, wanted: number, now: number): { admitted: number; usage: Usage } {
    const starts = usage.starts.filter(([until]) => until > now);
    const used = starts.reduce((sum, [, count]) => sum + count, 0);
    const admitted = usage.heldUntil > now ? 0 : Math.min(wanted, this.limit - used);
    if (admitted <= 0) return { admitted: 0, usage };
    const until = now + this.span;
    const last = starts.at(-1);
    if (last && (last[0] >= until || Math.floor(last[0] / this.#step) === Math.floor(until / this.#step))) {
      starts[starts.length - 1] = [Math.max(last[0], until), last[1] + admitted];
    } else {
      starts.push([until, admitted]);
    }
    return { admitted, usage: { ...usage, starts } };
  }

  /** When the next message could start, if none can now. */
  opensAt({ starts, heldUntil }: Usage, now: number): number {
    let used = 0;
    const blocking = starts.findLast(([, count]) => {
      used += count;
      return used >= this.limit;
    });
    return Math.max(blocking?.[0] ?? 0, heldUntil, now + 1);
  }
}

/** When a value stops mattering. */
export function expiryOf({ starts, heldUntil }: Usage): number {
  return Math.max(starts.at(-1)?.[0] ?? 0, heldUntil);
}
