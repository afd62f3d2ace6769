import { performance } from 'node:perf_hooks';
import { clearInterval, setInterval } from 'node:timers';
import type { Clock } from '../clock.ts';

const SLOWEST_LOOK = 60_000;

/**
 * Notices when code keeps the event loop for half a lease. A process that is stopped from outside while it waits is not
 * blocked, since that time counts as idle.
 */
export class LoopWatch {
  readonly #clock: Clock;
  readonly #lease: number;
  #timer: NodeJS.Timeout | undefined;
  #active = 0;
  #blockedAt = Number.NEGATIVE_INFINITY;

  constructor(clock: Clock, lease: number) {
    this.#clock = clock;
    this.#lease = lease;
  }

  start(): void {
    this.#active = performance.eventLoopUtilization().active;
    // The machine's own timer, since it is the real loop that is measured, whatever the client's clock.
    this.#timer = setInterval(() => this.#look(), Math.min(this.#lease / 8, SLOWEST_LOOK)).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  wasBlockedAfter(time: number): boolean {
    this.#look();
    return this.#blockedAt > time;
  }

  #look(): void {
    const { active } = performance.eventLoopUtilization();
    if (active - this.#active > this.#lease / 2) this.#blockedAt = this.#clock.now();
    this.#active = active;
  }
}
