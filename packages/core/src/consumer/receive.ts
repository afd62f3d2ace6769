import type { ReceiptStatus } from '../adapter/contract.ts';
import { ignore } from '../async.ts';
import { type Duration, parseDelayOrDate } from '../duration.ts';
import { Deferred, LeaseLostError, StoreError, UsageError } from '../errors.ts';
import { Fifo } from '../fifo.ts';
import type { Message } from '../message/message.ts';
import { checkOptions, checkSignal } from '../options.ts';
import type { Attempt } from './attempt.ts';
import type { StopOptions, Worker } from './consumer.ts';
import type { Sink } from './pipeline.ts';
import { type ConsumeOptions, type ConsumerSettings, consumerSettings, DELIVERY_OPTIONS } from './settings.ts';
import { ACK, RELEASE, type Verdict } from './verdict.ts';

/** Options of `client.receive`. */
export interface ReceiveOptions extends Pick<ConsumeOptions, (typeof DELIVERY_OPTIONS)[number]> {
  /** Ends the loop, once its current turn is over. */
  readonly signal?: AbortSignal | undefined;
}

/**
 * A message that you settle yourself. Its lease is renewed until you do, or it times out. Each way of settling resolves
 * once the store has the outcome, and rejects if the message was no longer yours.
 */
export interface Delivery {
  readonly message: Message;
  /** As a handler's. */
  readonly signal: AbortSignal;
  ack(): Promise<void>;
  /** Fails this attempt, as a handler does by throwing. */
  retry(error?: unknown): Promise<void>;
  /** Delivers it again later, with no attempt spent. */
  defer(when: Duration | Date): Promise<void>;
  /** Makes it a dead letter at once. */
  reject(error?: unknown): Promise<void>;
}

/** Deliveries, one for each turn of a `for await` loop. Leaving the loop releases any that are not settled. */
export interface Deliveries extends AsyncIterableIterator<Delivery, undefined>, AsyncDisposable {
  return(): Promise<IteratorResult<Delivery, undefined>>;
}

const DONE = { done: true, value: undefined } as const;

type Taker = (result: IteratorResult<Delivery, undefined>) => void;

/** A consumer whose only slot is the caller's request for the next message. */
export class Receiver implements Deliveries {
  readonly #settings: ConsumerSettings;
  readonly #signal: AbortSignal | undefined;
  readonly #open: (settings: ConsumerSettings, sink: Sink, receiver: Receiver) => Worker;
  readonly #takers = new Fifo<Taker>();
  #worker: Worker | undefined;
  #started: Promise<void> | undefined;
  #handedOverAt: number | undefined;
  #isOver = false;

  constructor(
    queue: string | readonly string[],
    options: ReceiveOptions,
    open: (settings: ConsumerSettings, sink: Sink, receiver: Receiver) => Worker,
  ) {
    checkOptions(options, [...DELIVERY_OPTIONS, 'signal'], 'receive');
    const { signal, ...rest } = options;
    this.#settings = consumerSettings(queue, { ...rest, concurrency: 1 });
    this.#signal = checkSignal(signal);
    this.#open = open;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.return();
  }

  async next(): Promise<IteratorResult<Delivery, undefined>> {
    if (!this.#isOver && !this.#signal?.aborted) {
      this.#started ??= this.#start();
      await this.#started;
    }
    if (!this.#worker || this.#isOver || this.#signal?.aborted) return this.return();
    const { slots, runtime } = this.#worker;
    const now = runtime.clock.now();
    if (this.#handedOverAt !== undefined) slots.record(this.#handedOverAt, now, 1);
    return new Promise((taker) => {
      this.#takers.push(taker);
      slots.give(now);
    });
  }

  async return(): Promise<IteratorResult<Delivery, undefined>> {
    await this.stop({});
    return DONE;
  }

  /** Unsettled deliveries may have been abandoned, so they are waited for only if a timeout is given. */
  async stop({ timeout = 0 }: StopOptions): Promise<void> {
    this.#isOver = true;
    this.#signal?.removeEventListener('abort', this.#onAbort);
    const takers = Array.from({ length: this.#takers.length }, () => this.#takers.shift() as Taker);
    await this.#worker?.stop({ timeout });
    for (const taker of takers) taker(DONE);
  }

  async #start(): Promise<void> {
    const worker = this.#open(this.#settings, { step: this.#handOver }, this);
    this.#worker = worker;
    worker.slots.free = 0;
    this.#signal?.addEventListener('abort', this.#onAbort);
    try {
      await worker.start();
    } catch (error) {
      await this.stop({});
      throw error;
    }
  }

  readonly #onAbort = (): void => {
    if (this.#takers.length > 0) void this.stop({});
  };

  readonly #handOver = (attempt: Attempt): Promise<void> | undefined => {
    const taker = this.#takers.shift();
    if (!taker) return void attempt.decide(RELEASE);
    attempt.cedeSlot();
    this.#handedOverAt = attempt.startedAt;
    return new Promise((resolve, reject) => {
      attempt.onAbort(reject);
      taker({ done: false, value: deliveryOf(attempt, resolve, reject) });
    });
  };
}

/** `resolve` and `reject` tell the middleware how it went. */
function deliveryOf(attempt: Attempt, resolve: () => void, reject: (error: unknown) => void): Delivery {
  const { message } = attempt;
  let first: { kind: Verdict['kind']; stored: Promise<void> } | undefined;

  const store = async (verdict: Verdict) => {
    if (attempt.abortReason) throw attempt.abortReason;
    const status = await new Promise<ReceiptStatus>((onEnded) => {
      attempt.onEnded = onEnded;
      attempt.decide(verdict);
      attempt.workplace.onProgress();
      if (verdict === ACK) resolve();
      else reject('error' in verdict ? verdict.error : new Deferred('The message was deferred'));
    });
    if (status === 'lost')
      throw new LeaseLostError(`The lease on message ${message.id} was lost before it was settled`);
    if (status === 'unknown') throw new StoreError(`The store did not confirm the outcome of message ${message.id}`);
  };
  const settle = (verdict: Verdict) => {
    if (first && first.kind !== verdict.kind) {
      return Promise.reject(new UsageError(`Message ${message.id} was already settled in another way`));
    }
    first ??= { kind: verdict.kind, stored: store(verdict) };
    // These failures are events too, so a caller need not await them.
    first.stored.catch(ignore);
    return first.stored;
  };

  return {
    message,
    get signal() {
      return attempt.signal;
    },
    ack: () => settle(ACK),
    retry: (error = new Error('The receiver asked for a retry')) => settle({ kind: 'fail', error }),
    defer(when) {
      // Not async, which would wrap the promise that `settle` has made safe to ignore in one that is not.
      try {
        return settle({ kind: 'defer', timing: parseDelayOrDate(when, attempt.hold.holder.store.now()) });
      } catch (error) {
        return Promise.reject(error);
      }
    },
    reject: (error = new Error('The receiver rejected it')) => settle({ kind: 'bury', reason: 'permanent', error }),
  };
}
