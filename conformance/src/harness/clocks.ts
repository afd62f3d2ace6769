import { setImmediate } from 'node:timers/promises';
import { type Clock, type ManualClock, systemClock } from '@ackord/core';

/** The machine's clock, wrong by `skew` milliseconds, with a count of the timers that are set on it. */
export function watchedClock(skew = 0): Clock & { readonly timers: ReadonlySet<unknown> } {
  const timers = new Set<unknown>();
  return {
    timers,
    now: () => Date.now() + skew,
    after(ms, callback) {
      const cancel = systemClock.after(ms, () => timers.delete(cancel) && callback());
      timers.add(cancel);
      return () => timers.delete(cancel) && cancel();
    },
  };
}

/** Fires timers until `work` settles, which must need no real I/O, and fails if that takes the clock over `limit`. */
export async function fastForward<T>(clock: ManualClock, limit: number, work: Promise<T>): Promise<T> {
  const end = clock.now() + limit;
  let settled = false;
  Promise.allSettled([work]).then(() => {
    settled = true;
  });
  for (;;) {
    // A batch leaves at the end of a tick, and its failure may be handled at the end of the next.
    for (let turns = 0; turns < 3; turns++) await setImmediate();
    if (settled) return work;
    if (clock.now() >= end) throw new Error(`expected the call to settle within ${limit} ms, but it was still pending`);
    clock.advanceTo(Math.min(clock.nextTimerAt() ?? end, end));
  }
}
