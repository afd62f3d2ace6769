import { Watchpoint } from '../async.ts';
import type { Clock } from '../clock.ts';
import type { Hold } from '../store/hold.ts';

/** A consumer, as far as making room for a suspect goes. */
export interface Tenant {
  /** What it holds, counting a claim in flight as one. */
  readonly occupancy: number;
  /** Whether a handler of its is running. */
  readonly isWorking: boolean;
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
  readonly #changes = new Watchpoint();

  /** The process's own. Clients on another clock are a simulation, and keep to themselves. */
  static of(clock: Clock): Solitude {
    const solitude = byClock.get(clock) ?? new Solitude();
    byClock.set(clock, solitude);
    return solitude;
  }

  get isAnyWorking(): boolean {
    return [...this.tenants].some((tenant) => tenant.isWorking);
  }

  /** Stops all claims until the suspect's hold has ended. */
  isolate(suspect: Hold): void {
    this.suspect = suspect;
    for (const tenant of this.tenants) tenant.shed();
  }

  /** Resolves once the suspect is all that the process holds, or is no longer held. */
  alone(suspect: Hold): Promise<void> {
    const occupancy = () => [...this.tenants].reduce((sum, tenant) => sum + tenant.occupancy, 0);
    return this.#changes.until(() => suspect.state !== 'held' || occupancy() === 1);
  }

  /** Call whenever a tenant's occupancy has fallen. */
  review(): void {
    this.#changes.check();
    if (this.suspect?.state !== 'ended') return;
    this.suspect = undefined;
    for (const tenant of this.tenants) tenant.resume();
  }
}
