import type { Clock } from './clock.ts';

/** A clock that moves only when told to. */
export interface ManualClock extends Clock {
  /** Moves to that time, firing the timers on the way in order. */
  advanceTo(time: number): void;
  /** When the next timer fires, if one is set. */
  nextTimerAt(): number | undefined;
}

/** Makes a {@link ManualClock} that starts at `start`, in epoch milliseconds. */
export function manualClock(start: number = Date.now()): ManualClock {
  let now = start;
  const timers = new Set<{ at: number; callback: () => void }>();
  const earliest = () => {
    let first: { at: number; callback: () => void } | undefined;
    for (const timer of timers) if (!first || timer.at < first.at) first = timer;
    return first;
  };
  return {
    now: () => now,
    after(ms, callback) {
      const timer = { at: now + Math.max(0, Math.ceil(ms)), callback };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    advanceTo(time) {
      for (let timer = earliest(); timer && timer.at <= time; timer = earliest()) {
        timers.delete(timer);
        now = timer.at;
        timer.callback();
      }
      now = Math.max(now, time);
    },
    nextTimerAt: () => earliest()?.at,
  };
}
