import type { Transaction } from '../adapter/capabilities.ts';
import type { NewRecord } from '../adapter/contract.ts';
import { ignore } from '../async.ts';
import { BatchError, UsageError } from '../errors.ts';
import type { Headers } from '../message/message.ts';
import type { ItemResult, Outgoing, SendOptions, SendResult } from '../message/outgoing.ts';
import { show } from '../options.ts';
import type { Runtime } from '../runtime.ts';
import { PATIENCE, type Store } from '../store/store.ts';
import { type Draft, type Drafter, headersOf, mergeOptions, withHeaders } from './draft.ts';
import type { Posting } from './outbox.ts';

/** Sends to one queue. Sends made close together share a call to the store, and keep their order. */
export interface Producer {
  readonly queue: string;
  /** Resolves once the store has the message. */
  send(message: Outgoing, options?: SendOptions): Promise<SendResult>;
  /** Resolves once the store has them all. If any fails, throws a `BatchError` that says which. */
  sendBatch(messages: readonly Outgoing[], options?: SendOptions): Promise<SendResult[]>;
}

/** What send middleware is told of a message. */
export interface SendInfo {
  readonly queue: string;
  readonly type: string | undefined;
  readonly headers: Headers;
}

/** Wraps the sending of each message; `next` takes headers to add. The queue's later sends wait until it is called. */
export type SendMiddleware = (send: SendInfo, next: (headers?: Headers) => Promise<SendResult>) => Promise<SendResult>;

/** Where a posting's result goes. */
type Report = (result: ItemResult, index: number) => void;

const settling =
  (resolve: (result: SendResult) => void, reject: (error: Error) => void): Report =>
  (result) =>
    result.error ? reject(result.error) : resolve(result);

class PendingSend implements Posting {
  readonly type: string | undefined;
  readonly record: NewRecord;
  readonly transaction: Transaction | undefined;
  readonly validation: PromiseLike<unknown> | undefined;
  readonly deadline: number;
  readonly #producer: QueueProducer;
  readonly #report: Report;
  readonly #index: number;

  constructor(draft: Draft, deadline: number, producer: QueueProducer, report: Report, index: number) {
    this.type = draft.type;
    this.record = draft.record;
    this.transaction = draft.transaction;
    this.validation = draft.validation;
    this.deadline = deadline;
    this.#producer = producer;
    this.#report = report;
    this.#index = index;
  }

  finish(result: ItemResult): void {
    if (!result.error) this.#producer.announce(this.type, result);
    this.#report(result, this.#index);
  }
}

export class QueueProducer implements Producer {
  readonly queue: string;
  readonly #runtime: Runtime;
  readonly #store: Store;
  readonly #draft: Drafter;

  constructor(runtime: Runtime, queue: string, draft = runtime.draft) {
    this.queue = queue;
    this.#runtime = runtime;
    this.#store = runtime.storeFor(queue);
    this.#draft = draft;
  }

  send(message: Outgoing, options?: SendOptions): Promise<SendResult> {
    try {
      this.#runtime.outbox.checkOpen();
    } catch (error) {
      return Promise.reject(error);
    }
    return this.sendAdmitted(message, options, this.#store.clock.now());
  }

  async sendBatch(messages: readonly Outgoing[], options?: SendOptions): Promise<SendResult[]> {
    if (!Array.isArray(messages)) throw new UsageError(`sendBatch takes an array of messages, not ${show(messages)}`);
    mergeOptions(undefined, options);
    this.#runtime.outbox.checkOpen();
    const results = await (this.#runtime.sendMiddleware.length > 0
      ? this.#interceptEach(messages, options)
      : this.#postAll(messages, options));
    if (results.some((result) => result.error)) throw new BatchError(results);
    return results as SendResult[];
  }

  /** As `send`, for a message that was let in at `now`: closing does not refuse it, and its time counts from then. */
  sendAdmitted(message: Outgoing, options: SendOptions | undefined, now: number): Promise<SendResult> {
    if (this.#runtime.sendMiddleware.length > 0) return this.#intercept(message, options, now);
    return new Promise((resolve, reject) => {
      this.#runtime.outbox.post(this.queue, [this.#prepare(message, options, now, settling(resolve, reject), 0)]);
    });
  }

  announce(type: string | undefined, { id, status }: SendResult): void {
    const { events } = this.#runtime;
    if (events.listeners.sent.length > 0) events.emit('sent', { queue: this.queue, id, type, status });
  }

  #postAll(messages: readonly Outgoing[], options: SendOptions | undefined): Promise<ItemResult[]> {
    return new Promise((resolve) => {
      const results = new Array<ItemResult>(messages.length);
      let left = messages.length;
      const report: Report = (result, index) => {
        results[index] = result;
        if (--left === 0) resolve(results);
      };
      if (left === 0) return resolve(results);
      const now = this.#store.clock.now();
      const postings: Posting[] = [];
      for (let index = 0; index < messages.length; index++) {
        try {
          postings.push(this.#prepare(messages[index] as Outgoing, options, now, report, index));
        } catch (error) {
          report({ error: error as Error }, index);
        }
      }
      this.#runtime.outbox.post(this.queue, postings);
    });
  }

  #prepare(message: Outgoing, options: SendOptions | undefined, now: number, report: Report, index: number): Posting {
    return new PendingSend(this.#draftFor(message, options, now), now + PATIENCE, this, report, index);
  }

  #draftFor(message: Outgoing, options: SendOptions | undefined, now: number): Draft {
    const store = this.#store;
    const draft = this.#draft(message, options, store.now(now));
    store.checkSupport(draft.record);
    if (draft.transaction) store.require('transactions', 'Sending in a transaction');
    return draft;
  }

  #interceptEach(messages: readonly Outgoing[], options: SendOptions | undefined): Promise<ItemResult[]> {
    const now = this.#store.clock.now();
    const send = (message: Outgoing) => this.#intercept(message, options, now).catch((error) => ({ error }));
    return Promise.all(Array.from(messages, send));
  }

  /** The message is encoded and takes its place in line at once, however long the middleware takes. */
  async #intercept(message: Outgoing, options: SendOptions | undefined, now: number): Promise<SendResult> {
    const { outbox, sendMiddleware } = this.#runtime;
    const { queue } = this;
    const draft = this.#draftFor(message, options, now);
    const own = headersOf(draft);
    let isPosted = false;
    let reserved: ((posting?: Posting) => void) | undefined;
    const post = (headers: Headers) =>
      new Promise<SendResult>((resolve, reject) => {
        const final = headers === own ? draft : withHeaders(draft, headers);
        const posting = new PendingSend(final, now + PATIENCE, this, settling(resolve, reject), 0);
        isPosted = true;
        if (reserved) reserved(posting);
        else outbox.post(queue, [posting]);
      });
    const run = async (position: number, headers: Headers): Promise<SendResult> => {
      const middleware = sendMiddleware[position];
      if (!middleware) return post(headers);
      let rest: Promise<SendResult> | undefined;
      const next = (added?: Headers) => {
        rest = run(position + 1, added ? { ...headers, ...added } : headers);
        rest.catch(ignore);
        return rest;
      };
      // Middleware that forgets to return `next` must not tell the sender that the message is stored.
      const result = (await middleware({ queue, type: draft.type, headers }, next)) ?? rest;
      if (!result) throw new UsageError('A send middleware returned without calling next, so the message was not sent');
      return result;
    };
    const result = run(0, own);
    if (isPosted) return result;
    reserved = outbox.reserve(queue, draft.record.body.length);
    return result.finally(reserved);
  }
}
