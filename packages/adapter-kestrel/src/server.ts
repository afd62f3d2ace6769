import { ClosedError, UnavailableError } from '@ackord/core';
import { type Counts, type Dialect, dialectOf } from './dialect.ts';
import type { Hold } from './hold.ts';
import { type Address, type Connection, describeAddress } from './protocol/connection.ts';
import type { Settings } from './settings.ts';

/** How often `upkeep` is to be called. */
export const UPKEEP_MS = 250;
const LAGGING_MS = 1000;
const UNUSED_MS = 30_000;

/** One Kestrel server: its connections, and whether it answers. Sockets live in real time, so no clock is passed in. */
export class Server {
  readonly address: string;
  /** Every open read, and every one that is on its way. */
  readonly holds = new Set<Hold>();
  /** Absent until it has answered once. */
  version: string | undefined;
  dialect: Dialect = dialectOf('');
  /** Whether reads are opened with `/lease`. */
  leases = false;
  /** Why it is taken to be down. */
  down: Error | undefined;
  /** Whether it has left a request unanswered for a second. */
  lagging = false;

  readonly #settings: Settings;
  readonly #connect: () => Connection;
  readonly #onDown: (error: Error) => void;
  readonly #all = new Set<Connection>();
  readonly #borrowed = new Set<Connection>();
  #spare: Connection[] = [];
  #shared: Connection[] = [];
  /** Connections opened before this are replaced once they are free. */
  #retireBefore = 0;
  #greeting = false;
  #closed = false;

  constructor(address: Address, settings: Settings, connect: () => Connection, onDown: (error: Error) => void) {
    this.address = describeAddress(address);
    this.#settings = settings;
    this.#connect = connect;
    this.#onDown = onDown;
  }

  /** How many more items may be held. */
  get room(): number {
    return this.#settings.maxHeld - this.holds.size;
  }

  get spareConnections(): number {
    return this.#spare.length;
  }

  /** Asks what it is. If it answers it is up, and otherwise down. */
  async greet(): Promise<void> {
    this.#greeting = true;
    try {
      this.version = await this.shared().version();
      this.dialect = dialectOf(this.version);
      this.down = undefined;
    } catch (error) {
      this.down = error as Error;
    } finally {
      this.#greeting = false;
    }
  }

  counts(names?: readonly string[]): Promise<Map<string, Counts>> {
    return this.dialect.counts(this.shared(), names);
  }

  /** The least busy connection of the pool, for requests that neither hold nor wait. */
  shared(): Connection {
    this.#shared = this.#shared.filter((connection) => this.isReusable(connection));
    let best = this.#shared[0];
    for (const connection of this.#shared) if (connection.pending < (best?.pending ?? 0)) best = connection;
    if (best && (best.pending === 0 || this.#shared.length >= this.#settings.poolSize)) return best;
    best = this.#open();
    this.#shared.push(best);
    return best;
  }

  /** A connection that is the caller's alone, until it is given back or fails. */
  borrow(): Connection {
    let connection = this.#spare.pop();
    while (connection && !this.isReusable(connection)) connection = this.#spare.pop();
    connection ??= this.#open();
    this.#borrowed.add(connection);
    return connection;
  }

  /** The connection must have nothing open. */
  giveBack(connection: Connection): void {
    this.#borrowed.delete(connection);
    if (this.isReusable(connection)) this.#spare.push(connection);
    else connection.fail(new Error('it was retired'));
  }

  isReusable(connection: Connection): boolean {
    return !connection.failure && connection.openedAt >= this.#retireBefore;
  }

  /** Ends holds that were not renewed, drops silent and unused connections, and tries again a server that is down. */
  upkeep(): void {
    const now = performance.now();
    this.#retireBefore = Math.max(this.#retireBefore, now - this.#settings.reconnectInterval);
    for (const hold of this.holds) hold.lapseBy(now);
    this.lagging = false;
    for (const connection of this.#all) {
      // Counted, not measured: while our own event loop is blocked, the server's silence proves nothing.
      connection.silentMs += UPKEEP_MS;
      if (connection.pending > 0) {
        this.lagging ||= connection.silentMs - connection.graceMs > LAGGING_MS;
      } else if (!this.#borrowed.has(connection) && (connection.silentMs > UNUSED_MS || !this.isReusable(connection))) {
        connection.fail(new Error('it was retired'));
      }
    }
    this.#spare = this.#spare.filter((connection) => !connection.failure);
    this.dropSilent(this.#settings.timeout);
    if (this.down && !this.#greeting) void this.greet();
  }

  /** Fails the requests that have met more than `ms` of silence. */
  dropSilent(ms: number): void {
    for (const connection of this.#all) {
      if (connection.pending === 0 || connection.silentMs - connection.graceMs <= ms) continue;
      connection.fail(new Error(`it was silent for ${connection.silentMs - UPKEEP_MS} ms`));
      this.#markDown(connection.failure as Error);
    }
  }

  close(): void {
    this.#closed = true;
    const closed = new ClosedError('The Kestrel adapter is closed');
    // Each returns to the head, so the newest goes first.
    for (const hold of [...this.holds].sort((a, b) => b.order - a.order)) hold.connection.fail(closed);
    for (const connection of this.#all) connection.fail(closed);
  }

  #open(): Connection {
    if (this.#closed) throw new ClosedError('The Kestrel adapter is closed');
    const connection = this.#connect();
    this.#all.add(connection);
    connection.onFailure = () => {
      this.#all.delete(connection);
      this.#borrowed.delete(connection);
      if (connection.failure instanceof UnavailableError) this.#markDown(connection.failure);
    };
    return connection;
  }

  #markDown(error: Error): void {
    if (this.down || this.#closed) return;
    this.down = error;
    // Its idle connections may be half open.
    this.#retireBefore = performance.now();
    if (this.version !== undefined) this.#onDown(error);
  }
}
