import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers';
import type { NewRecord, RecordResult, SendResults, SendToken } from '../adapter/contract.ts';
import { retryPause } from '../async.ts';
import { sleep } from '../clock.ts';
import { SendError, StoreError, UnavailableError } from '../errors.ts';
import { Fifo } from '../fifo.ts';
import type { ItemResult } from '../message/outgoing.ts';
import { CALL_TIMEOUT, isTransient, LAST_CALL, type Store } from './store.ts';

const BATCH_RECORDS = 1000;
const BATCH_BYTES = 2 * 1024 * 1024;
/** A store may keep a sender's token in one row, and a row that is updated for ever grows slow to find. */
const BATCHES_PER_SENDER = 256;
/** Roughly what a waiting send costs in memory besides its text. */
const OVERHEAD_BYTES = 200;

/** One record waiting for the store. */
export interface Ticket {
  readonly record: NewRecord;
  /** When to stop trying, by the local clock. */
  readonly deadline: number;
  /** Called once. */
  finish(result: ItemResult): void;
}

/** What the lines of one client share. */
export interface Backlog {
  bytes: number;
  /** Once the client is closing, when a failing store is given up on. */
  giveUpAt: number;
  onIdle(): void;
}

const sizeOf = ({ envelope, body }: NewRecord) => envelope.length + body.length + OVERHEAD_BYTES;

/** A store's word on a record, as its sender's result. */
export function toItemResult(queue: string, record: NewRecord, result: RecordResult | undefined): ItemResult {
  if (result === undefined || result.status === 'stored') return { id: record.id, status: 'stored' };
  if (result.status === 'refused') return { error: new SendError(queue, 'refused', result.error) };
  return { id: result.id, status: result.status };
}

/**
 * One client's sends to one queue. A single batch is in flight, retries included, which keeps them in order; what
 * arrives meanwhile leaves with the next, so batches grow with the load and need no timer.
 */
export class SendLine {
  readonly queue: string;
  readonly #store: Store;
  readonly #backlog: Backlog;
  readonly #tickets = new Fifo<Ticket>();
  #busy = false;
  #token: SendToken = { sender: randomUUID(), sequence: 0 };
  #lastFailure: unknown;

  constructor(store: Store, queue: string, backlog: Backlog) {
    this.#store = store;
    this.queue = queue;
    this.#backlog = backlog;
  }

  get isBusy(): boolean {
    return this.#busy;
  }

  push(ticket: Ticket): void {
    this.#tickets.push(ticket);
    this.#backlog.bytes += sizeOf(ticket.record);
    if (this.#busy) return;
    this.#busy = true;
    setImmediate(this.#run);
  }

  readonly #run = async (): Promise<void> => {
    this.#refuseOverdue();
    if (this.#tickets.length > 0) await this.#deliver();
    this.#busy = this.#tickets.length > 0;
    // Callers that were just answered send again within this tick, and should make the next batch.
    if (this.#busy) setImmediate(this.#run);
    else this.#backlog.onIdle();
  };

  /** Sends the batch at the head until its fate is known or its last caller has given up. */
  async #deliver(): Promise<void> {
    const store = this.#store;
    let records: NewRecord[] = [];
    // Once a try may have been stored, the batch and its token must not change, even as its callers give up.
    let mayBeStored = false;
    let answered = 0;
    for (let failures = 1; ; failures++) {
      if (!mayBeStored) records = this.#nextBatch();
      const token = this.#token;
      const timeout = Math.min(CALL_TIMEOUT, (this.#tickets.at(0)?.deadline ?? 0) + LAST_CALL - store.clock.now());
      try {
        const send = (signal: AbortSignal) => store.adapter.send(this.queue, records, token, signal);
        return this.#confirm(records, answered, await store.call('send', send, timeout));
      } catch (error) {
        mayBeStored ||= error instanceof StoreError;
        this.#lastFailure = error;
      }
      const isFinal = !isTransient(this.#lastFailure);
      if (isFinal || mayBeStored) {
        const error = new SendError(this.queue, mayBeStored ? 'unknown' : 'refused', this.#lastFailure);
        for (; answered < records.length && (isFinal || this.#isOverdue()); answered++) this.#finishHead({ error });
        if (answered === records.length) return;
      } else {
        this.#refuseOverdue();
        if (this.#tickets.length === 0) return;
      }
      await sleep(store.clock, retryPause(failures), store.closed);
    }
  }

  #nextBatch(): NewRecord[] {
    const records: NewRecord[] = [];
    for (let bytes = 0; records.length < BATCH_RECORDS && bytes < BATCH_BYTES; ) {
      const ticket = this.#tickets.at(records.length);
      if (!ticket) break;
      records.push(ticket.record);
      bytes += sizeOf(ticket.record);
    }
    const { sender, sequence } = this.#token;
    // After a failure the sender stays, so that the store can tell a straggler by its sequence.
    const isSpent = sequence >= BATCHES_PER_SENDER && this.#lastFailure === undefined;
    this.#token = isSpent ? { sender: randomUUID(), sequence: 1 } : { sender, sequence: sequence + 1 };
    return records;
  }

  #confirm(records: readonly NewRecord[], from: number, results: SendResults): void {
    this.#lastFailure = undefined;
    for (let index = from; index < records.length; index++) {
      this.#finishHead(toItemResult(this.queue, records[index] as NewRecord, results?.[index]));
    }
  }

  #refuseOverdue(): void {
    let error: Error | undefined;
    while (this.#isOverdue()) {
      const cause = this.#lastFailure ?? new UnavailableError('the store was too slow to take it in time');
      error ??= new SendError(this.queue, 'refused', cause);
      this.#finishHead({ error });
    }
  }

  #isOverdue(): boolean {
    const head = this.#tickets.at(0);
    if (!head) return false;
    const deadline = this.#lastFailure === undefined ? head.deadline : Math.min(head.deadline, this.#backlog.giveUpAt);
    return this.#store.clock.now() >= deadline;
  }

  #finishHead(result: ItemResult): void {
    const ticket = this.#tickets.shift() as Ticket;
    this.#backlog.bytes -= sizeOf(ticket.record);
    ticket.finish(result);
  }
}
