import { Connection } from './connection.ts';
import { Keys } from './keys.ts';
import type { Target } from './target.ts';

/** One namespace on one Redis, and the connections that all its queues share. */
export class Store {
  readonly target: Target;
  readonly keys: Keys;
  readonly main: Connection;
  /** Apart, so that a renewal never waits behind a large send. */
  readonly renewals: Connection;
  /** Waiting for replicas blocks the main connection, and a claim must not wait with it. */
  readonly claims: Connection;

  constructor(target: Target, namespace: string) {
    this.target = target;
    this.keys = new Keys(target.keyPrefix, namespace);
    this.main = new Connection(target);
    this.renewals = new Connection(target);
    this.claims = target.replicas > 0 ? this.renewals : this.main;
  }

  close(): void {
    this.main.close();
    this.renewals.close();
  }
}
