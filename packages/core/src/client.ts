import type { Capability } from './adapter/capabilities.ts';
import type { Finding } from './adapter/contract.ts';
import { within } from './clock.ts';
import {
  type Consumer,
  type ConsumerHealth,
  flushPatience,
  type StopOptions,
  stopTimeout,
  Worker,
} from './consumer/consumer.ts';
import { type Handler, type Handlers, listHandlers } from './consumer/handler.ts';
import type { Sink } from './consumer/pipeline.ts';
import { type Deliveries, type ReceiveOptions, Receiver } from './consumer/receive.ts';
import { type ConsumeOptions, type ConsumerSettings, consumerSettings } from './consumer/settings.ts';
import type { ClientEvents, ListenOptions } from './events.ts';
import { ChildPool, type Isolated, isIsolated } from './isolation/isolated.ts';
import type { Outgoing, SendResult } from './message/outgoing.ts';
import { checkQueueName, liveQueueOf } from './names.ts';
import { checkOptions } from './options.ts';
import { ALIBI_QUEUE } from './poison/alibi-log.ts';
import { draftBare } from './producer/draft.ts';
import { type Producer, QueueProducer } from './producer/producer.ts';
import { type PublishOptions, type QueuesByType, type Subscribable, Topics } from './producer/topics.ts';
import { Queue, type QueueOptions } from './queue/queue.ts';
import type { Runtime } from './runtime.ts';
import {
  listSchedules,
  putSchedule,
  removeSchedule,
  type Schedule,
  type ScheduleOptions,
} from './schedule/schedules.ts';
import { Ticker } from './schedule/ticker.ts';

const HEALTH_TIMEOUT = 2000;

/** Whether a client can do its work. */
export interface Health {
  /** The store answers, and no consumer's claims are failing. */
  readonly ok: boolean;
  readonly store: { readonly ok: boolean; readonly error?: Error };
  readonly consumers: readonly ConsumerHealth[];
}

/** A connection to a backend, from which producers, consumers and queues come. One serves a whole process. */
export class Client implements AsyncDisposable {
  readonly #runtime: Runtime;
  readonly #topics: Topics;
  readonly #ticker: Ticker;
  /** Each running consumer, and the way to stop it. */
  readonly #workers = new Map<Worker, Pick<Receiver, 'stop'>>();
  #hasScheduled = false;
  #closed: Promise<void> | undefined;

  /** Use `connect`. */
  constructor(runtime: Runtime, routes: QueuesByType) {
    this.#runtime = runtime;
    this.#topics = new Topics(runtime, routes);
    this.#ticker = new Ticker(runtime);
  }

  /** The backend's name, such as `redis`. */
  get backend(): string {
    return this.#runtime.store.adapter.name;
  }

  /** What the backend can do beyond laws 1 to 16. */
  get capabilities(): Readonly<Record<Capability, boolean>> {
    return this.#runtime.store.capabilities;
  }

  /** A producer for a queue. With `bare`, it writes plain text or bytes, for Kestrel clients other than Ackord. */
  producer(queue: string, options: { readonly bare?: boolean | undefined } = {}): Producer {
    checkOptions(options, ['bare'], 'producer');
    checkQueueName(queue);
    if (options.bare) this.#runtime.storeFor(queue).require('bare', 'Writing bare items');
    return new QueueProducer(this.#runtime, queue, options.bare ? draftBare : undefined);
  }

  /** Runs handlers on a queue's messages until it is stopped. Of several queues, the leftmost with work goes first. */
  async consume(
    queue: string | readonly string[],
    handlers: Handlers | Isolated,
    options: ConsumeOptions = {},
  ): Promise<Consumer> {
    const settings = consumerSettings(queue, options);
    this.#runtime.checkOpen();
    const pool = isIsolated(handlers) ? new ChildPool(this.#runtime, handlers) : undefined;
    let worker: Worker | undefined;
    try {
      const list = pool ? await pool.open() : listHandlers(handlers as Handlers);
      worker = this.#employ(settings, list, undefined, pool);
      await worker.start();
      return worker;
    } catch (error) {
      await (worker ? worker.stop({ timeout: 0 }) : pool?.close());
      throw error;
    }
  }

  /** Messages to settle by hand: `for await (const delivery of client.receive('jobs')) await delivery.ack()`. */
  receive(queue: string | readonly string[], options: ReceiveOptions = {}): Deliveries {
    return new Receiver(queue, options, (settings, sink, receiver) => this.#employ(settings, sink, receiver));
  }

  /** A queue, to look into and manage. */
  queue(name: string, options: QueueOptions = {}): Queue {
    return new Queue(this.#runtime, name, options);
  }

  /** The names of the queues that have messages or dead letters, sorted. Emptied ones may be among them. */
  async queues(): Promise<string[]> {
    const runtime = this.#runtime;
    const lists = runtime.stores.map(async (store) => {
      const names = await store.persist('queues', (signal) => store.adapter.queues(signal));
      return names.filter((name) => name !== ALIBI_QUEUE && runtime.storeFor(name) === store).map(liveQueueOf);
    });
    return [...new Set((await Promise.all(lists)).flat())].sort();
  }

  /** Sends a copy to each queue that takes the message's type, and resolves to the results by queue. */
  publish(message: Outgoing, options?: PublishOptions): Promise<Record<string, SendResult>> {
    return this.#topics.publish(message, options);
  }

  /** Makes a queue take these types and their subtypes when they are published, from now on. Needs `registry`. */
  subscribe(queue: string, definitions: readonly Subscribable[]): Promise<void> {
    return this.#topics.subscribe(queue, definitions);
  }

  /** Undoes `subscribe`, for these types or for all. */
  unsubscribe(queue: string, definitions?: readonly Subscribable[]): Promise<void> {
    return this.#topics.unsubscribe(queue, definitions);
  }

  /**
   * Creates or updates a schedule. Each tick is sent once, by one of the clients that have a consumer or have called
   * this. Needs `registry`.
   */
  async schedule(id: string, options: ScheduleOptions): Promise<void> {
    this.#runtime.checkOpen();
    const [key, value] = await putSchedule(this.#runtime, id, options);
    if (!this.#hasScheduled && !this.#runtime.isClosing) this.#ticker.retain();
    this.#hasScheduled = true;
    this.#ticker.adopt(key, value);
  }

  /** Removes a schedule, and says whether there was one. */
  unschedule(id: string): Promise<boolean> {
    return removeSchedule(this.#runtime, id);
  }

  /** All schedules, by id. */
  schedules(): Promise<Schedule[]> {
    return listSchedules(this.#runtime);
  }

  /** Listens for an event, and returns the function that stops listening. */
  on<Event extends keyof ClientEvents>(
    event: Event,
    listener: (payload: ClientEvents[Event]) => unknown,
    options: ListenOptions = {},
  ): () => void {
    return this.#runtime.events.on(event, listener, options);
  }

  /** Asks the store, and answers within 2 s. Never rejects. */
  async health(): Promise<Health> {
    const probes = this.#runtime.stores.map((store) =>
      store.call('health', (signal) => store.adapter.stats('ackord.health', signal), HEALTH_TIMEOUT),
    );
    const store = await Promise.all(probes).then(
      () => ({ ok: true }),
      (error: Error) => ({ ok: false, error }),
    );
    const consumers = [...this.#workers.keys()].map((worker) => worker.health());
    return { ok: store.ok && consumers.every((consumer) => consumer.ok), store, consumers };
  }

  /** Checks the store's settings, such as durability and eviction. */
  async diagnose(): Promise<Finding[]> {
    const checks = this.#runtime.stores.map((store) =>
      store.call('diagnose', async (signal) => (await store.adapter.diagnose?.(signal)) ?? []),
    );
    return (await Promise.all(checks)).flat();
  }

  /** Stops the consumers, flushes the sends and disconnects. Calling again can shorten the timeout. */
  async close(options: StopOptions = {}): Promise<void> {
    const closeBy = this.#runtime.clock.now() + stopTimeout(options, 'close');
    this.#runtime.isClosing = true;
    this.#ticker.close();
    const stopped = Promise.all([...this.#workers.values()].map((worker) => worker.stop(options)));
    this.#closed ??= stopped.then(() => this.#disconnect(closeBy));
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #employ(
    settings: ConsumerSettings,
    handlers: readonly Handler[] | Sink,
    receiver?: Receiver,
    pool?: ChildPool,
  ): Worker {
    this.#runtime.checkOpen();
    const worker: Worker = new Worker(this.#runtime, settings, handlers, async () => {
      await pool?.close();
      this.#workers.delete(worker);
      this.#ticker.release();
    });
    this.#workers.set(worker, receiver ?? worker);
    this.#ticker.retain();
    return worker;
  }

  async #disconnect(closeBy: number): Promise<void> {
    const { clock, outbox, stores, events } = this.#runtime;
    const left = closeBy - clock.now();
    const flushed = outbox.close(clock.now() + flushPatience(left));
    await within(clock, Math.max(left, flushPatience(left)), flushed);
    await Promise.all(stores.map((store) => store.close().catch(events.report)));
    events.log.flush();
  }
}
