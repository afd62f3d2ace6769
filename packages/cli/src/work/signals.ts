import { constants } from 'node:os';

/** What a supervisor tells its workers. */
export type Order = 'stop' | 'stop now';

/** How long a process that must stop at once gets to release its messages. */
export const RELEASE_GRACE = 500;

/** Calls `stop` at the first SIGINT or SIGTERM, and `stopNow`, with the shell's exit code for it, at any later one. */
export function onStopSignals(stop: () => void, stopNow: (exitCode: number) => void): void {
  let count = 0;
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.on(signal, () => (++count === 1 ? stop() : stopNow(128 + constants.signals[signal])));
  }
}
