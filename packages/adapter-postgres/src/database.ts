import { createHash } from 'node:crypto';
import type { AdapterContext } from '@ackord/core';
import { Connection, type Row, type Statement } from './connection.ts';
import {
  closedError,
  notStarted,
  queryFailure,
  READ_ONLY,
  SESSION_CHANGED,
  sqlState,
  WRONG_ISOLATION,
  wasRolledBack,
} from './failures.ts';
import { OwnPool } from './own-pool.ts';
import type { Settings } from './settings.ts';
import { SharedPool } from './shared-pool.ts';
import { type Argument, inlineCall, parameterCall } from './sql.ts';

/** Calls the schema's functions, in one round trip each, on whichever connection is free. */
export class Database {
  readonly settings: Settings;
  readonly namespace: string;
  readonly shared: SharedPool | undefined;
  readonly onError: (error: unknown) => void;
  /** Whether sessions start in another level than READ COMMITTED, so that each call must ask for it. */
  setsIsolation = false;
  readonly #own: OwnPool;
  readonly #statements = new Map<string, Statement>();
  #prepares = true;
  #closed = false;

  constructor(settings: Settings, { namespace, onError }: AdapterContext) {
    this.settings = settings;
    this.namespace = namespace;
    this.onError = onError;
    this.#own = new OwnPool(settings, settings.maxConnections);
    this.shared = settings.pool && new SharedPool(settings.pool, Connection.create(settings).address, onError);
  }

  /** Whether a pooler stands before the server, so that nothing may be left in a session. */
  get pooled(): boolean {
    return this.#own.pooled;
  }

  /** A queue's name as the tables have it. */
  nameOf(queue: string): string {
    return `${this.namespace}/${queue}`;
  }

  /** Calls a function that gives JSON. An urgent call never waits behind others. */
  async call<Result>(name: string, args: readonly Argument[], signal?: AbortSignal, urgent = false): Promise<Result> {
    const [row] = await this.rows(name, args, signal, urgent);
    return JSON.parse(row?.[0] ?? 'null');
  }

  async rows(name: string, args: readonly Argument[], signal?: AbortSignal, urgent = false): Promise<Row[]> {
    for (;;) {
      const statement = this.#statementFor(name, args);
      try {
        return await this.query(statement, signal, urgent);
      } catch (error) {
        const state = sqlState((error as Error).cause) ?? '';
        if (state === WRONG_ISOLATION && statement.values) this.setsIsolation = true;
        else if (SESSION_CHANGED.test(state) && statement.name) this.#prepares = false;
        else throw error;
      }
    }
  }

  async query(statement: Statement, signal?: AbortSignal, urgent = false): Promise<Row[]> {
    if (this.#closed) throw closedError();
    if (signal?.aborted) throw notStarted(signal);
    const connection = await (!urgent && this.shared && this.shared.room > 0
      ? this.shared.acquire(signal)
      : this.#own.acquire(urgent, signal));
    try {
      return await connection.query(statement, signal);
    } catch (error) {
      await this.#recover(connection, statement, error, signal);
      throw queryFailure(error);
    } finally {
      if (!this.shared?.release(connection)) this.#own.release(connection);
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.shared?.close();
    await this.#own.close();
  }

  #statementFor(name: string, args: readonly Argument[]): Statement {
    const { schema } = this.settings;
    if (this.setsIsolation) {
      return {
        text: `set transaction isolation level read committed; select * from ${inlineCall(schema, name, args)}`,
      };
    }
    let known = this.#statements.get(name);
    if (!known) {
      const text = `select * from ${parameterCall(schema, name, args)}`;
      known = { text, name: `ackord_${createHash('sha256').update(text).digest('hex').slice(0, 24)}` };
      this.#statements.set(name, known);
    }
    return {
      text: known.text,
      name: this.#prepares && !this.pooled ? known.name : undefined,
      values: args as Argument[],
    };
  }

  /** Leaves a connection whose query failed either clean or destroyed. */
  async #recover(connection: Connection, { text }: Statement, error: unknown, signal?: AbortSignal): Promise<void> {
    if (!wasRolledBack(error) || sqlState(error) === READ_ONLY) {
      connection.destroy(error);
      if (!this.#closed) this.#own.dropIdle();
    } else if (text.startsWith('begin')) {
      await connection.query({ text: 'rollback' }, signal).catch(connection.destroy);
    }
  }
}
