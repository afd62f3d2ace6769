import type { Clock } from '../clock.ts';
import type { Hold } from '../store/hold.ts';

/** After this many lapsed leases in a row, a message runs alone. */
export const SUSPECT_LAPSES = 2;
/** After this many, it is a dead letter. */
export const POISON_LAPSES = 5;

/** A consumer, as far as making room for a suspect goes. */
export interface Tenant {
  /** What it holds, counting a claim in flight as one. */
  readonly occupancy: number;
  /** Releases what it has not started. */
  shed(): void;
  resume(): void;
}

const byClock = new WeakMap<Clock, Solitude>();

/** Empties the process around a message that may be killing it, so that no other message lapses along with it. */
export class Solitude {
  readonly tenants = new Set<Tenant>();
  /** While there is one, no tenant claims. */
  suspect: Hold | undefined;
  #start: (() => void) | undefined;

  /** The process's own. Clients on another clock are a simulation, and keep to themselves. */
  static of(clock: Clock): Solitude {
    const solitude = byClock.get(clock) ?? new Solitude();
    byClock.set(clock, solitude);
    return solitude;
  }

  /** Calls `start` once the suspect is all that the process holds. */
  isolate(suspect: Hold, start: () => void): void {
    this.suspect = suspect;
    this.#start = start;
    for (const tenant of this.tenants) tenant.shed();
  }

  /** Call whenever a tenant's occupancy has fallen. */
  review(): void {
    if (!this.suspect) return;
    if (this.suspect.state === 'ended') {
      this.suspect = undefined;
      for (const tenant of this.tenants) tenant.resume();
    } else if (this.#start && [...this.tenants].reduce((sum, tenant) => sum + tenant.occupancy, 0) === 1) {
      const start = this.#start;
      this.#start = undefined;
      start();
    }
  }
}
