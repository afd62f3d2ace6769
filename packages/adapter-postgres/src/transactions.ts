import {
  type NewRecord,
  type ReceiptStatus,
  type SendResults,
  type Transaction,
  type Transactions,
  UsageError,
} from '@ackord/core';
import { sendCall } from './batch.ts';
import type { Receipt } from './claims.ts';
import type { Connection } from './connection.ts';
import type { Database } from './database.ts';
import { LEASE_LOST, queryFailure, sqlState, wasRolledBack } from './failures.ts';
import { Asked } from './holds.ts';
import { OwnPool } from './own-pool.ts';
import { inlineCall, parameterCall } from './sql.ts';
import type { Tallies } from './tallies.ts';
import type { WakeUps } from './wake/wake-ups.ts';

/**
 * A cursor WITH HOLD is run by COMMIT, and this one fails. So the handler's transaction can commit only once the ack has
 * closed it, and the ack cannot close it in any other transaction.
 */
const GUARD = 'ackord_guard';
const NO_SUCH_CURSOR = '34000';
const ENDED_BY_HANDLER = 'A transactional handler must not commit or roll back: its transaction ends with the ack';

/** Law 21. Handlers' transactions have connections apart from those of the adapter's other calls. */
export class PostgresTransactions implements Transactions<Receipt> {
  readonly #database: Database;
  readonly #wakeUps: WakeUps;
  readonly #tallies: Tallies;
  readonly #own: OwnPool;
  readonly #turns: (() => void)[] = [];
  #running = 0;

  constructor(database: Database, wakeUps: WakeUps, tallies: Tallies) {
    this.#database = database;
    this.#wakeUps = wakeUps;
    this.#tallies = tallies;
    this.#own = new OwnPool(database.settings, database.settings.maxTransactions);
  }

  async send(transaction: Transaction, queue: string, records: readonly NewRecord[]): Promise<SendResults> {
    const { name, args, read } = sendCall(this.#database.nameOf(queue), records);
    const text = `select ${parameterCall(this.#database.settings.schema, name, args)} as merged`;
    this.#tallies.noteSend(queue);
    try {
      const { rows } = await transaction.query(
        text,
        args.map((value) => value ?? null),
      );
      return read(JSON.parse(rows[0].merged));
    } catch (error) {
      // A query builder may wrap the driver's error.
      const { cause } = Object(error);
      throw queryFailure(!sqlState(error) && sqlState(cause) ? cause : error);
    }
  }

  async run(
    queue: string,
    receipt: Receipt,
    work: (transaction: Transaction) => Promise<void>,
    signal: AbortSignal,
  ): Promise<ReceiptStatus> {
    await this.#takeTurn(signal);
    try {
      signal.throwIfAborted();
      // The last free connection of the application's pool is left to it, since the handler may need that too.
      const { shared } = this.#database;
      const connection = await (shared && shared.room > 1 ? shared.acquire(signal) : this.#own.acquire(false, signal));
      try {
        await runWork(connection, this.#database.settings.schema, work, signal);
        return await this.#commit(connection, queue, receipt, signal);
      } catch (error) {
        await rollBack(connection, signal);
        throw signal.aborted ? signal.reason : error;
      } finally {
        if (!shared?.release(connection)) this.#own.release(connection);
      }
    } finally {
      const next = this.#turns.shift();
      if (next) next();
      else this.#running--;
    }
  }

  close(): Promise<void> {
    return this.#own.close();
  }

  async #takeTurn(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.#running < this.#database.settings.maxTransactions) return void this.#running++;
    await new Promise<void>((resolve, reject) => {
      const abort = () => {
        this.#turns.splice(this.#turns.indexOf(start), 1);
        reject(signal.reason);
      };
      const start = () => {
        signal.removeEventListener('abort', abort);
        resolve();
      };
      signal.addEventListener('abort', abort);
      this.#turns.push(start);
    });
  }

  async #commit(connection: Connection, queue: string, receipt: Receipt, signal: AbortSignal): Promise<ReceiptStatus> {
    signal.throwIfAborted();
    if (connection.broken) throw queryFailure(new Error('the connection was lost during the transaction'));
    const args = [this.#database.nameOf(queue), receipt.claim.id, new Asked([receipt]).masks[0], receipt.keyed];
    // One query, so that no lock of the queue's waits for this process. Deferred checks may wait, so they go first.
    const finish = inlineCall(this.#database.settings.schema, 'finish', args);
    const text = `close ${GUARD}; set constraints all immediate; select ${finish}; commit`;
    try {
      const [row] = await connection.query({ text }, signal);
      if (row?.[0] === 'true') this.#wakeUps.announce(queue);
      return 'done';
    } catch (error) {
      if (!wasRolledBack(error)) {
        connection.destroy(error);
        return 'unknown';
      }
      if (sqlState(error) !== LEASE_LOST) throw explain(error);
      await rollBack(connection, signal);
      return 'lost';
    }
  }
}

/** Begins, and waits for `work`, but not past an abort: a handler that ignores its signal must not keep its locks. */
async function runWork(
  connection: Connection,
  schema: string,
  work: (transaction: Transaction) => Promise<void>,
  signal: AbortSignal,
) {
  const refusal = inlineCall(schema, 'require', [false, ENDED_BY_HANDLER]);
  const text = `begin isolation level read committed; declare ${GUARD} no scroll cursor with hold for select ${refusal}`;
  await connection.query({ text }, signal).catch((error) => {
    connection.destroy(error);
    throw queryFailure(error);
  });

  const { client } = connection;
  const pending = new Set<unknown>();
  // The driver reports a failed COMMIT before it learns the new status.
  let triedToCommit = false;
  const hasEnded = () =>
    triedToCommit || (client as { getTransactionStatus?(): string }).getTransactionStatus?.() === 'I';
  let isOpen = true;
  const query = (...args: unknown[]) => {
    if (!isOpen)
      return Promise.reject(new UsageError('This transaction has ended, with the handler that it was given to'));
    // It would commit by itself.
    if (hasEnded()) return Promise.reject(new UsageError(ENDED_BY_HANDLER));
    const result = Reflect.apply(client.query, client, args);
    if (typeof result?.then === 'function') {
      const forget = () => pending.delete(result);
      pending.add(result);
      result.then(forget, (error: Error) => {
        triedToCommit ||= error?.message === ENDED_BY_HANDLER;
        forget();
      });
    }
    return result;
  };

  let abort = () => {};
  const aborted = new Promise<never>((_, reject) => {
    abort = () => reject(signal.reason);
  });
  signal.addEventListener('abort', abort);
  try {
    await Promise.race([work({ query }), aborted]);
    isOpen = false;
    if (pending.size > 0) await Promise.race([Promise.allSettled(pending), aborted]);
  } finally {
    isOpen = false;
    signal.removeEventListener('abort', abort);
  }
}

async function rollBack(connection: Connection, signal: AbortSignal): Promise<void> {
  await connection.query({ text: 'rollback' }, signal).catch(connection.destroy);
}

function explain(error: unknown): unknown {
  const state = sqlState(error);
  const options = { cause: error };
  if (state === '25P02') return new UsageError('A query in the transaction failed, so it cannot commit', options);
  if (state === NO_SUCH_CURSOR) return new UsageError(ENDED_BY_HANDLER, options);
  return error;
}
