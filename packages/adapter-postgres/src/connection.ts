import { describeError, StoreError, systemClock, UsageError, within } from '@ackord/core';
import pg from 'pg';
import { closedError, connectFailure } from './failures.ts';
import type { Settings } from './settings.ts';

export type Row = (string | null)[];
export interface Statement {
  readonly text: string;
  readonly values?: unknown[];
  readonly name?: string | undefined;
}

const CONNECT_MS = 9000;
const GOODBYE_MS = 500;
/** Whatever parsers the application has set, every value arrives as text. */
const AS_TEXT = { getTypeParser: () => String } as unknown as pg.CustomTypesConfig;

/** One connection, the adapter's own or borrowed from the application. It runs one query at a time. */
export class Connection {
  readonly client: pg.Client;
  broken = false;
  /** Called once, when it breaks. */
  onBreak: ((error: unknown) => void) | undefined;
  #fail: ((error: unknown) => void) | undefined;

  constructor(client: pg.Client) {
    this.client = client;
    client.on('error', this.destroy);
  }

  get address(): string {
    return `${this.client.host}:${this.client.port}`;
  }

  /** A connection of the adapter's own, not yet open. Beside the application's pool it has that pool's settings. */
  static create({ pool, connection }: Settings): Connection {
    try {
      const { Client } = (pool ?? pg) as { Client?: typeof pg.Client };
      return new Connection(new (Client ?? pg.Client)(pool?.options ?? connection));
    } catch (error) {
      // No cause: an invalid URL's error holds the URL, password and all.
      throw new UsageError(`The PostgreSQL connection settings are not valid: ${describeError(error)}`);
    }
  }

  /** Resolves once the server has answered a query. A pooler may accept a connection that it cannot serve yet. */
  async open({ pool }: Settings): Promise<{ isDirect: boolean }> {
    const cancel = systemClock.after(CONNECT_MS, () => this.destroy(new Error(`no answer in ${CONNECT_MS} ms`)));
    try {
      await this.#watch((done) => this.client.connect(done));
      if (pool) await this.#watch((done) => prepareLike(pool, this.client).then(() => done(), done));
      const [row] = await this.query({ text: 'select pg_backend_pid()' });
      // A pooler makes up the process id that it gives at start-up.
      return { isDirect: Number(row?.[0]) === (this.client as { processID?: number }).processID };
    } catch (error) {
      this.destroy(error);
      throw connectFailure(error, this.address);
    } finally {
      cancel();
    }
  }

  /** Gives the rows of all its statements together. If `signal` aborts first, the connection is destroyed. */
  query({ text, values, name }: Statement, signal?: AbortSignal): Promise<Row[]> {
    return this.#watch<Row[]>((done) => {
      const config = { text, values, name, rowMode: 'array', types: AS_TEXT } as pg.QueryArrayConfig;
      this.client.query(config, (error, result: pg.QueryArrayResult | pg.QueryArrayResult[]) => {
        if (error) done(error);
        else done(undefined, Array.isArray(result) ? result.flatMap(({ rows }) => rows) : result.rows);
      });
    }, signal);
  }

  readonly destroy = (error: unknown = closedError()): void => {
    if (this.broken) return;
    this.broken = true;
    this.#fail?.(error);
    // Ending first keeps the driver from reporting the loss of its socket.
    this.client.end(() => {});
    this.client.connection?.stream.destroy();
    this.onBreak?.(error);
  };

  /** Says goodbye if it is idle, so that the server logs no lost client. */
  async close(): Promise<void> {
    this.onBreak = undefined;
    if (!this.broken && !this.#fail) await within(systemClock, GOODBYE_MS, this.client.end());
    this.destroy();
  }

  /** Leaves the client to its owner. */
  detach(): void {
    if (!this.broken) this.client.off('error', this.destroy);
  }

  #watch<Result>(start: (done: (error?: unknown, result?: Result) => void) => void, signal?: AbortSignal) {
    return new Promise<Result>((resolve, reject) => {
      if (this.broken) return reject(new Error('the connection was lost'));
      const abort = () => this.destroy(new StoreError('PostgreSQL did not answer in time', { cause: signal?.reason }));
      const done = (error?: unknown, result?: Result) => {
        if (this.#fail !== done) return;
        this.#fail = undefined;
        signal?.removeEventListener('abort', abort);
        if (error) reject(error);
        else resolve(result as Result);
      };
      this.#fail = done;
      if (signal?.aborted) return abort();
      signal?.addEventListener('abort', abort);
      start(done);
    });
  }
}

/** Runs the application's own set-up, such as SET ROLE, as its pool would on a new connection. */
async function prepareLike(pool: pg.Pool, client: pg.Client): Promise<void> {
  await (pool.options as { onConnect?: (client: pg.Client) => unknown }).onConnect?.(client);
  pool.emit('connect', client);
}
