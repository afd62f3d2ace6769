import type { Transaction } from '../adapter/capabilities.ts';
import type { NewRecord } from '../adapter/contract.ts';
import { Watchpoint } from '../async.ts';
import { type Clock, within } from '../clock.ts';
import { ClosedError, InvalidMessageError, LimitError, SendError } from '../errors.ts';
import { LIMITS } from '../limits.ts';
import type { ItemResult } from '../message/outgoing.ts';
import { type Backlog, SendLine, type Ticket, toItemResult } from '../store/send-line.ts';
import { isTransient, LAST_CALL, PATIENCE, type Store } from '../store/store.ts';
import type { Draft } from './draft.ts';

/** Idle lines are kept for their tokens, which cost the store a little each, but not without end. */
const MOST_IDLE_LINES = 2000;
/** How long a schema or a middleware may keep a queue's later sends waiting. */
const LONGEST_PREPARATION = 10_000;

/** A draft on its way to the store. */
export interface Posting extends Ticket, Draft {}

/** All that a client has been asked to send and the stores have not confirmed. Keeps each queue's in call order. */
export class Outbox {
  readonly #storeFor: (queue: string) => Store;
  readonly #clock: Clock;
  readonly #lines = new Map<string, SendLine>();
  /** By queue, the last of the sends that wait for an asynchronous schema or middleware, their own or an earlier one's. */
  readonly #held = new Map<string, Promise<void>>();
  readonly #others = new Set<Promise<unknown>>();
  readonly #progress = new Watchpoint();
  readonly #backlog: Backlog = {
    bytes: 0,
    giveUpAt: Number.POSITIVE_INFINITY,
    onIdle: () => this.#progress.check(),
  };
  #pruneAt = MOST_IDLE_LINES;
  #closed = false;

  constructor(storeFor: (queue: string) => Store, clock: Clock) {
    this.#storeFor = storeFor;
    this.#clock = clock;
  }

  /** Throws if no more may be sent now. */
  checkOpen(): void {
    if (this.#closed) throw new ClosedError('The client is closed, so the message was not sent');
    if (this.#backlog.bytes < LIMITS.unconfirmedBytes) return;
    throw new LimitError(
      'The message was refused: sends that await the store are past the limit of 256 MiB. Await some before sending more',
    );
  }

  /** Every posting is finished, exactly once. */
  post(queue: string, postings: readonly Posting[]): void {
    const isHeld = this.#held.size > 0 && this.#held.has(queue);
    if (!isHeld && !postings.some((posting) => posting.validation)) {
      this.#dispatch(queue, postings);
      return;
    }
    const bytes = postings.reduce((sum, { record }) => sum + record.body.length, 0);
    this.#keepPlace(queue, bytes, this.#validated(postings));
  }

  /**
   * Keeps a place in line for a posting that is not ready yet, and returns the function that fills it or gives it up.
   * The place is not kept for ever, as its owner may be waiting for a send behind it.
   */
  reserve(queue: string, bytes: number): (posting?: Posting) => void {
    let fill: ((postings: Posting[]) => void) | undefined;
    const use = (posting?: Posting) => {
      cancel();
      if (fill) fill(posting ? [posting] : []);
      else if (posting) this.post(queue, [posting]);
      fill = undefined;
    };
    const cancel = this.#clock.after(LONGEST_PREPARATION, use);
    const filled = new Promise<Posting[]>((resolve) => {
      fill = resolve;
    });
    this.#keepPlace(
      queue,
      bytes,
      filled.then((postings) => this.#validated(postings)),
    );
    return use;
  }

  /** Stores a copy of a record that is already in a queue. */
  copy(queue: string, record: NewRecord): Promise<ItemResult> {
    return new Promise((finish) => this.#line(queue).push({ record, deadline: this.#clock.now() + PATIENCE, finish }));
  }

  /** Makes `close` wait for work that will post later. */
  track(work: Promise<unknown>): void {
    const forget = () => {
      this.#others.delete(work);
      this.#progress.check();
    };
    this.#others.add(work);
    work.then(forget, forget);
  }

  /** Takes no more sends, and resolves when all are finished. From `giveUpAt` on, a failing store is not tried again. */
  close(giveUpAt: number): Promise<void> {
    this.#closed = true;
    this.#backlog.giveUpAt = giveUpAt;
    return this.#progress.until(() => this.#others.size === 0 && this.#backlog.bytes === 0);
  }

  #keepPlace(queue: string, bytes: number, ready: Promise<Posting[]>): void {
    this.#backlog.bytes += bytes;
    const held = Promise.all([ready, this.#held.get(queue)]).then(([postings]) => {
      if (this.#held.get(queue) === held) this.#held.delete(queue);
      this.#backlog.bytes -= bytes;
      this.#dispatch(queue, postings);
    });
    this.#held.set(queue, held);
    this.track(held);
  }

  #line(queue: string): SendLine {
    let line = this.#lines.get(queue);
    if (!line) {
      if (this.#lines.size >= this.#pruneAt) this.#dropOldestIdle();
      line = new SendLine(this.#storeFor(queue), queue, this.#backlog);
      this.#lines.set(queue, line);
    }
    return line;
  }

  /** Leaves room for a tenth more, so that the search is rare even if every line is busy. */
  #dropOldestIdle(): void {
    for (const [queue, line] of this.#lines) {
      if (this.#lines.size <= MOST_IDLE_LINES * 0.9) break;
      if (!line.isBusy) this.#lines.delete(queue);
    }
    this.#pruneAt = Math.max(MOST_IDLE_LINES, Math.ceil(this.#lines.size * 1.1));
  }

  #dispatch(queue: string, postings: readonly Posting[]): void {
    let line: SendLine | undefined;
    let transactions: Map<Transaction, Posting[]> | undefined;
    for (const posting of postings) {
      if (posting.transaction) {
        transactions ??= new Map();
        const shared = transactions.get(posting.transaction);
        if (shared) shared.push(posting);
        else transactions.set(posting.transaction, [posting]);
      } else {
        line ??= this.#line(queue);
        line.push(posting);
      }
    }
    transactions?.forEach((shared, transaction) => {
      this.track(this.#sendWithin(transaction, queue, shared));
    });
  }

  /** Never repeated: after a failure, the transaction is the application's to roll back. */
  async #sendWithin(transaction: Transaction, queue: string, postings: readonly Posting[]): Promise<void> {
    const store = this.#storeFor(queue);
    const records = postings.map((posting) => posting.record);
    try {
      const send = () => store.require('transactions', 'transaction').send(transaction, queue, records);
      const results = await store.call('send', send, PATIENCE + LAST_CALL);
      for (const [index, posting] of postings.entries()) {
        posting.finish(toItemResult(queue, posting.record, results?.[index]));
      }
    } catch (cause) {
      const error = new SendError(queue, isTransient(cause) ? 'unknown' : 'refused', cause);
      for (const posting of postings) posting.finish({ error });
    }
  }

  async #validated(postings: readonly Posting[]): Promise<Posting[]> {
    const failures = await Promise.all(postings.map((posting) => this.#failureOf(posting)));
    return postings.filter((posting, index) => {
      const error = failures[index];
      if (error) posting.finish({ error });
      return !error;
    });
  }

  async #failureOf({ validation, type }: Posting): Promise<Error | undefined> {
    try {
      if (!validation || (await within(this.#clock, LONGEST_PREPARATION, Promise.resolve(validation))))
        return undefined;
      return new InvalidMessageError(`The schema of "${type}" gave no answer within ${LONGEST_PREPARATION} ms`);
    } catch (error) {
      return error as Error;
    }
  }
}
