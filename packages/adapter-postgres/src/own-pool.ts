import { systemClock } from '@ackord/core';
import { Connection } from './connection.ts';
import { closedError, notStarted } from './failures.ts';
import type { Settings } from './settings.ts';

/** A connection costs more than waiting this long for a busy one. */
const GROW_AFTER_MS = 5;
const RETRY_GROWING_MS = 1000;
const IDLE_MS = 60_000;
/** A pooler in session mode gives an idle connection a server to itself, which another client may be waiting for. */
const IDLE_BEHIND_POOLER_MS = 500;

interface Waiter {
  readonly urgent: boolean;
  resolve(connection: Connection): void;
  reject(error: unknown): void;
}

/**
 * The adapter's own connections. Unlike pg's pool, it gives a waiting call whichever connection is free first, so that a
 * server or pooler with no room for another slows the calls but fails none. Urgent calls go first, and have one
 * connection beyond the limit, so that no number of slow calls can hold up a renewal.
 */
export class OwnPool {
  /** Whether a pooler stands before the server. */
  pooled: boolean;
  readonly #settings: Settings;
  readonly #max: number;
  readonly #opening = new Set<Connection>();
  readonly #open = new Set<Connection>();
  /** The last is the most recently used. */
  #idle: Connection[] = [];
  readonly #waiters: Waiter[] = [];
  /** How many were idle all the time since the last sweep. */
  #unused = 0;
  readonly #ordinaryInUse = new Set<Connection>();
  #cancelGrowth: (() => void) | undefined;
  #cancelSweep: (() => void) | undefined;
  #closed = false;

  constructor(settings: Settings, max: number) {
    this.#settings = settings;
    this.#max = max;
    this.pooled = settings.pooled;
  }

  acquire(urgent: boolean, signal: AbortSignal | undefined): Connection | Promise<Connection> {
    if (this.#closed) throw closedError();
    const idle = this.#take(urgent);
    if (idle) return idle;

    return new Promise((resolve, reject) => {
      const abort = () => {
        this.#waiters.splice(this.#waiters.indexOf(waiter), 1);
        reject(notStarted(signal as AbortSignal));
        // An attempt that has hung this long must not stand in for a fresh one.
        this.#opening.values().next().value?.destroy();
      };
      const leaving = <Value>(settle: (value: Value) => void) => {
        return (value: Value) => {
          signal?.removeEventListener('abort', abort);
          settle(value);
        };
      };
      const waiter: Waiter = { urgent, resolve: leaving(resolve), reject: leaving(reject) };
      signal?.addEventListener('abort', abort);
      if (urgent) this.#waiters.unshift(waiter);
      else this.#waiters.push(waiter);
      if (this.#open.size === 0 && this.#opening.size === 0) this.#connect();
      else this.#growAfter(GROW_AFTER_MS);
    });
  }

  release(connection: Connection): void {
    this.#ordinaryInUse.delete(connection);
    if (!connection.broken) this.#idle.push(connection);
    for (let waiter = this.#waiters[0]; waiter; waiter = this.#waiters[0]) {
      const free = this.#take(waiter.urgent);
      if (!free) break;
      this.#waiters.shift();
      waiter.resolve(free);
    }
    if (this.#waiters.length > 0) this.#growAfter(GROW_AFTER_MS);
    else this.#stopGrowing();
    this.#sweepLater();
  }

  /** What silenced one connection has probably silenced the idle ones, and each would cost a call its deadline. */
  dropIdle(): void {
    for (const connection of this.#idle) connection.destroy();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#stopGrowing();
    this.#cancelSweep?.();
    for (const waiter of this.#waiters.splice(0)) waiter.reject(closedError());
    await Promise.all([...this.#opening, ...this.#open].map((connection) => connection.close()));
  }

  #take(urgent: boolean): Connection | undefined {
    if (!urgent && this.#ordinaryInUse.size >= this.#max) return undefined;
    const connection = this.#idle.pop();
    if (connection && !urgent) this.#ordinaryInUse.add(connection);
    this.#unused = Math.min(this.#unused, this.#idle.length);
    return connection;
  }

  #growAfter(ms: number): void {
    if (this.#closed) return;
    this.#cancelGrowth ??= systemClock.after(ms, () => {
      this.#cancelGrowth = undefined;
      const room = this.#max + (this.#waiters[0]?.urgent ? 1 : 0) - this.#open.size - this.#opening.size;
      if (room <= 0 || this.#waiters.length <= this.#opening.size) return;
      this.#connect();
      this.#growAfter(GROW_AFTER_MS);
    });
  }

  #stopGrowing(): void {
    this.#cancelGrowth?.();
    this.#cancelGrowth = undefined;
  }

  async #connect(): Promise<void> {
    let connection: Connection | undefined;
    try {
      connection = Connection.create(this.#settings);
      this.#opening.add(connection);
      const { isDirect } = await connection.open(this.#settings);
      this.pooled ||= !isDirect;
      this.#opening.delete(connection);
      this.#adopt(connection);
    } catch (error) {
      if (connection) this.#opening.delete(connection);
      const wasGivenUp = (error as { code?: string }).code === 'CLOSED';
      if (this.#open.size === 0 && !wasGivenUp) {
        for (const waiter of this.#waiters.splice(0)) waiter.reject(error);
      } else if (this.#waiters.length > 0) {
        this.#stopGrowing();
        this.#growAfter(wasGivenUp ? GROW_AFTER_MS : RETRY_GROWING_MS);
      }
    }
  }

  #adopt(connection: Connection): void {
    this.#open.add(connection);
    connection.onBreak = () => this.#forget(connection);
    this.release(connection);
  }

  #forget(connection: Connection): void {
    this.#open.delete(connection);
    this.#idle = this.#idle.filter((other) => other !== connection);
  }

  #sweepLater(): void {
    if (this.#cancelSweep || this.#closed || this.#open.size === 0) return;
    this.#unused = this.#idle.length;
    this.#cancelSweep = systemClock.after(this.pooled ? IDLE_BEHIND_POOLER_MS : IDLE_MS, () => {
      this.#cancelSweep = undefined;
      for (const connection of this.#idle.slice(0, this.#unused)) {
        this.#forget(connection);
        void connection.close();
      }
      this.#sweepLater();
    });
  }
}
