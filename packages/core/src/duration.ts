import { isDate } from 'node:util/types';
import type { Timing } from './adapter/contract.ts';
import { LimitError, UsageError } from './errors.ts';
import { LIMITS } from './limits.ts';
import { show } from './options.ts';

const UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const WITH_UNIT = /^((?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)(ms|s|m|h|d)$/;

/** Milliseconds, or a number with a unit, such as `'30s'` or `'1.5h'`. */
export type Duration = number | `${number}${keyof typeof UNITS}`;

/** Either a wait or a moment. */
export type When =
  | { readonly delay?: Duration | undefined; readonly at?: undefined }
  | { readonly at?: Date | number | undefined; readonly delay?: undefined };

/** A duration in whole milliseconds, rounded up. `name` is what an error calls it. */
export function parseDuration(duration: Duration, name = 'The duration', min = 0): number {
  const match = typeof duration === 'string' ? WITH_UNIT.exec(duration) : null;
  // Rounding to microseconds first keeps '1.1s' from becoming 1,101 ms.
  const ms = match ? Math.round(Number(match[1]) * UNITS[match[2] as keyof typeof UNITS] * 1000) / 1000 : duration;
  if (typeof ms !== 'number' || !Number.isFinite(ms) || ms < 0) {
    throw new UsageError(
      `${name} must be 0 or more milliseconds, or a number with a unit (ms, s, m, h or d) such as '30s', not ${show(duration)}`,
    );
  }
  if (ms > LIMITS.duration) throw new LimitError(`${name} is ${show(duration)}, past the limit of 100 years`);
  if (Math.ceil(ms) < min) throw new UsageError(`${name} must be at least ${min} ms, not ${show(duration)}`);
  return Math.ceil(ms);
}

/** Milliseconds, rounded for people: `45s`, `3.5h`. */
export function formatDuration(ms: number): string {
  const [unit, size] = Object.entries(UNITS).findLast(([, size]) => ms >= size) ?? ['ms', 1];
  return `${Number((ms / size).toFixed(ms < 10 * size ? 1 : 0))}${unit}`;
}

/** What a store needs to know of `delay` or `at`. */
export function parseWhen({ delay, at }: When, now: number): Timing {
  if (at === undefined) return delay === undefined ? {} : { delay: parseDuration(delay, 'delay') || undefined };
  if (delay !== undefined) throw new UsageError('Give either delay or at, not both');
  const time = isDate(at) ? at.getTime() : at;
  if (typeof time !== 'number' || !Number.isFinite(time) || time < 0) {
    throw new UsageError(`at must be a Date or epoch milliseconds, from 1970 on, not ${show(at)}`);
  }
  if (time - now > LIMITS.duration) throw new LimitError(`at is ${show(at)}, past the limit of 100 years from now`);
  return { at: Math.ceil(time) };
}

/** As {@link parseWhen}, for an argument that is a duration or a Date. */
export function parseDelayOrDate(when: Duration | Date, now: number): Timing {
  return isDate(when) ? parseWhen({ at: when }, now) : { delay: parseDuration(when, 'The delay') || undefined };
}
