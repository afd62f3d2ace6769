import { performance } from 'node:perf_hooks';
import type { Clock } from '../clock.ts';

/**
 * Notices when code keeps the event loop for too long between two looks. A process that is stopped from outside while it
 * waits is not blocked, since that time counts as idle.
 */
export class LoopWatch {
  readonly #clock: Clock;
  readonly #longest: number;
  #active = 0;
  #blockedAt = Number.NEGATIVE_INFINITY;

  /** Look more often than every `longest` milliseconds, for as long as the answer matters. */
  constructor(clock: Clock, longest: number) {
    this.#clock = clock;
    this.#longest = longest;
  }

  look(): void {
    const { active } = performance.eventLoopUtilization();
    if (active - this.#active > this.#longest) this.#blockedAt = this.#clock.now();
    this.#active = active;
  }

  wasBlockedAfter(time: number): boolean {
    this.look();
    return this.#blockedAt > time;
  }
}
