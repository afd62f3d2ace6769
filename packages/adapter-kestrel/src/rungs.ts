/** Items leave their rungs at multiples of this many milliseconds. That keeps every rung in order of leaving. */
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
  // A slow pass can end after the tick of an item's time, and must not add another to its wait.
  const tick = Math.ceil(Math.min(now, dueAt) / TICK_MS);
  const left = Math.ceil(dueAt / TICK_MS) - tick;
  const rung = RUNG_TICKS.findLastIndex((ticks) => ticks <= left);
  return { rung, leaveAt: (tick + (RUNG_TICKS[rung] as number)) * TICK_MS };
}

/** One pass of moving: what leaves its rung, and which of that is ready. */
export interface Pass {
  readonly now: number;
  readonly leavingBy: number;
  readonly readyBy: number;
}

/** The usual pass takes whole ticks that are over, so that no item passes one that is due before it. */
export function passOfTicksOver(now: number): Pass {
  return { now, leavingBy: now, readyBy: Math.floor(now / TICK_MS) * TICK_MS };
}

/** This one goes through the current tick as well, and puts back what is not due yet. */
export function passWithinTick(now: number): Pass {
  return { now, leavingBy: Math.ceil(now / TICK_MS) * TICK_MS, readyBy: now };
}

/**
 * Whether a pass takes an item off its rung. One that would stay longer than the rung allows was placed by a clock that
 * is ahead of ours, and would hold up all behind it.
 */
export function leaves(leaveAt: number | undefined, rung: number, { now, leavingBy }: Pass): boolean {
  return leaveAt === undefined || leaveAt <= leavingBy || leaveAt > now + ((RUNG_TICKS[rung] as number) + 3) * TICK_MS;
}
