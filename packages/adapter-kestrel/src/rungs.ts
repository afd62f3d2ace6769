/** Delayed items move only at multiples of this many milliseconds. That keeps every rung in order of leaving. */
export const TICK_MS = 125;

/** How long an item stays on each rung, in ticks: 0, 1, 2, 4 and so on up to 12 days. */
export const RUNG_TICKS: readonly number[] = Array.from({ length: 25 }, (_, rung) => (rung ? 2 ** (rung - 1) : 0));

/** Where an item waits next, and until when. */
export interface Step {
  readonly rung: number;
  readonly leaveAt: number;
}

/** The longest wait that does not pass `dueAt`, rounded up to a tick. */
export function nextStep(dueAt: number, now: number): Step {
  const tick = Math.ceil(now / TICK_MS);
  const left = Math.max(0, Math.ceil(dueAt / TICK_MS) - tick);
  const rung = RUNG_TICKS.findLastIndex((ticks) => ticks <= left);
  return { rung, leaveAt: (tick + (RUNG_TICKS[rung] as number)) * TICK_MS };
}

/**
 * Whether an item is to be taken off its rung now. One that would stay longer than the rung allows was placed by a clock
 * that is ahead of ours, and would hold up all behind it.
 */
export function mustLeave(leaveAt: number, rung: number, now: number): boolean {
  return leaveAt <= now || leaveAt > now + ((RUNG_TICKS[rung] as number) + 3) * TICK_MS;
}
