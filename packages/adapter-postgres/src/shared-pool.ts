import type { Pool, PoolClient } from 'pg';
import { Connection } from './connection.ts';
import { closedError, connectFailure, notStarted } from './failures.ts';

/** Borrows connections from the application's pool. */
export class SharedPool {
  readonly #pool: Pool;
  readonly #address: string;
  readonly #onError: (error: unknown) => void;
  readonly #borrowed = new Set<Connection>();
  readonly #waiting = new Set<(error: unknown) => void>();
  #closed = false;

  constructor(pool: Pool, address: string, onError: (error: unknown) => void) {
    this.#pool = pool;
    this.#address = address;
    // With no listener, the pool would crash the process over an idle connection that only the adapter had used.
    this.#onError = (error) => onError(connectFailure(new Error((error as Error).message), address));
    pool.on('error', this.#onError);
  }

  /** How many connections can be had without waiting for the application. */
  get room(): number {
    const { options, totalCount, idleCount, waitingCount, ending } = this.#pool;
    return ending ? 0 : options.max - totalCount + idleCount - waitingCount;
  }

  acquire(signal: AbortSignal | undefined): Promise<Connection> {
    return new Promise((resolve, reject) => {
      if (this.#closed) return reject(closedError());
      const stopWaiting = () => {
        signal?.removeEventListener('abort', abort);
        return this.#waiting.delete(fail);
      };
      const fail = (error: unknown) => stopWaiting() && reject(connectFailure(error, this.#address));
      const abort = () => fail(notStarted(signal as AbortSignal));
      signal?.addEventListener('abort', abort);
      this.#waiting.add(fail);
      this.#pool.connect((error, client) => {
        if (!client) return fail(error);
        if (!stopWaiting()) return client.release();
        const connection = new Connection(client as PoolClient & Connection['client']);
        this.#borrowed.add(connection);
        resolve(connection);
      });
    });
  }

  /** False if the connection is not one of these. */
  release(connection: Connection): boolean {
    if (!this.#borrowed.delete(connection)) return false;
    connection.detach();
    (connection.client as unknown as PoolClient).release(connection.broken);
    return true;
  }

  close(): void {
    this.#closed = true;
    for (const fail of this.#waiting) fail(closedError());
    for (const connection of this.#borrowed) connection.destroy();
    this.#pool.off('error', this.#onError);
  }
}
