import { type Client, ClosedError, type ConsumerHealth, type QueueStats, systemClock, within } from '@ackord/core';
import { type BatchObservableResult, diag, type Meter } from '@opentelemetry/api';
import { ofQueue } from './conventions.ts';

/** Options of `telemetry.observe`. */
export interface ObserveOptions {
  /** The queues whose depths are read at each collection. By default all; `[]` for none. */
  readonly queues?: readonly string[] | undefined;
}

/** A slow store costs a collection its depths, and not its other metrics. Prometheus gives up after 10 s. */
const DEPTHS_TIMEOUT = 3000;
/** Leaves the store's other connections to the messages. */
const QUEUES_AT_ONCE = 4;
const STATES = ['ready', 'delayed', 'active', 'dead'] as const;

/** Reads a client's state whenever metrics are collected, until it closes or the returned function is called. */
export function observeState(client: Client, meter: Meter, { queues }: ObserveOptions): () => void {
  const gauge = (name: string, description: string, unit: string) =>
    meter.createObservableGauge(`ackord.${name}`, { description, unit });
  const gauges = {
    depth: gauge('queue.depth', 'Messages by state', '{message}'),
    waiting: gauge('queue.oldest_ready.age', 'How long the next ready message has been due', 's'),
    pollAge: gauge('consumer.last_poll.age', 'Time since the store last answered a claim', 's'),
    running: gauge('consumer.running', 'Messages that are with a handler', '{message}'),
    up: gauge('store.up', '1 if the store answers, else 0', ''),
  };
  const depths = new Depths(client, queues);
  // The SDK repeats a gauge's last value for ever, so a series that has begun must be kept true.
  const lastPolls = new Map<string, number>();
  const aged = new Set<string>();

  const collect = async (result: BatchObservableResult) => {
    const { store, consumers } = await client.health();
    if (store.error instanceof ClosedError) stop();
    result.observe(gauges.up, Number(store.ok), { 'ackord.backend': client.backend });
    const now = performance.now();
    const working = byQueues(consumers);
    for (const [name, { lastPollAgeMs }] of working) lastPolls.set(name, now - lastPollAgeMs);
    for (const [name, lastPollAt] of lastPolls) {
      result.observe(gauges.running, working.get(name)?.running ?? 0, ofQueue(name));
      result.observe(gauges.pollAge, (now - lastPollAt) / 1000, ofQueue(name));
    }
    const consumed = consumers.flatMap((consumer) => consumer.queues);
    for (const [queue, stats] of store.ok ? await depths.read(consumed) : []) {
      for (const state of STATES) {
        result.observe(gauges.depth, stats[state], { ...ofQueue(queue), 'ackord.message.state': state });
      }
      if (stats.oldestReadyMs !== undefined) aged.add(queue);
      if (aged.has(queue)) result.observe(gauges.waiting, (stats.oldestReadyMs ?? 0) / 1000, ofQueue(queue));
    }
  };
  const stop = (): void => meter.removeBatchObservableCallback(collect, Object.values(gauges));
  meter.addBatchObservableCallback(collect, Object.values(gauges));
  return stop;
}

/** Consumers of the same queues are one series, which shows the one that polled longest ago. */
function byQueues(consumers: readonly ConsumerHealth[]) {
  const series = new Map<string, Pick<ConsumerHealth, 'running' | 'lastPollAgeMs'>>();
  for (const { queues, running, lastPollAgeMs } of consumers) {
    const other = series.get(String(queues)) ?? { running: 0, lastPollAgeMs: 0 };
    series.set(String(queues), {
      running: running + other.running,
      lastPollAgeMs: Math.max(lastPollAgeMs, other.lastPollAgeMs),
    });
  }
  return series;
}

/** Reads the queues' counts. Collections that overlap share one reading, so a slow store gets no pile of them. */
class Depths {
  readonly #client: Client;
  readonly #chosen: readonly string[] | undefined;
  /** A store may stop listing a queue that has emptied, and its gauges must still fall to 0. */
  readonly #occupied = new Set<string>();
  #reading: { readonly found: Map<string, QueueStats>; readonly done: Promise<void> } | undefined;

  constructor(client: Client, chosen: readonly string[] | undefined) {
    this.#client = client;
    this.#chosen = chosen;
  }

  /** All that could be read in time. */
  async read(consumed: readonly string[]): Promise<ReadonlyMap<string, QueueStats>> {
    if (!this.#reading) {
      const found = new Map<string, QueueStats>();
      const done = this.#fill(found, consumed).finally(() => {
        this.#reading = undefined;
      });
      this.#reading = { found, done };
    }
    const { found, done } = this.#reading;
    await within(systemClock, DEPTHS_TIMEOUT, done);
    return found;
  }

  async #fill(found: Map<string, QueueStats>, consumed: readonly string[]): Promise<void> {
    const warn = (error: unknown): [] => {
      diag.warn('ackord: could not read the depths of the queues', error);
      return [];
    };
    const all = this.#chosen ?? [...consumed, ...this.#occupied, ...(await this.#client.queues().catch(warn))];
    const names = new Set(all).values();
    const readOn = async () => {
      for (const name of names) {
        const stats = await this.#client.queue(name).stats();
        found.set(name, stats);
        if (STATES.some((state) => stats[state] > 0)) this.#occupied.add(name);
        else this.#occupied.delete(name);
      }
    };
    await Promise.all(Array.from({ length: QUEUES_AT_ONCE }, () => readOn().catch(warn)));
  }
}
