import { randomUUID } from 'node:crypto';
import {
  type Adapter,
  type AdapterContext,
  type ClaimedRecord,
  type ClaimRequest,
  type NewRecord,
  newId,
  systemClock,
} from '@ackord/core';
import { Redis, type RedisOptions } from 'ioredis';
import { expect, onTestFinished } from 'vitest';
import { startRedis } from '../../../test/servers/index.ts';
import { type RedisSource, redis } from '../src/index.ts';

export const CAPABILITIES = ['lapses', 'priority', 'unique', 'groups', 'lookup', 'registry'] as const;
export const HOUR = 3_600_000;
/** A send wakes its own adapter's watchers as it leaves, and again when the server publishes it. */
export const OWN_SEND_WAKES = 2;

export function contextOf(fields?: Partial<AdapterContext>): AdapterContext {
  const signal = AbortSignal.timeout(10_000);
  return { namespace: randomUUID(), migrate: true, clock: systemClock, signal, onError() {}, ...fields };
}

/** An adapter that closes with the test. */
export async function open(source: RedisSource, fields?: Partial<AdapterContext>): Promise<Adapter> {
  const adapter = await redis(source)(contextOf(fields));
  onTestFinished(() => adapter.close());
  return adapter;
}

/** A client for the test's own commands, which closes with it. */
export function inspector(url: string, options: RedisOptions = {}): Redis {
  const client = new Redis(url, { retryStrategy: () => 50, disconnectTimeout: 0, ...options });
  onTestFinished(() => client.disconnect());
  return client.on('error', () => {});
}

/** A server that ends with the test. */
export async function privateRedis(...args: string[]) {
  const server = await startRedis({ args });
  onTestFinished(() => server.stop());
  return server;
}

export function eventually<Value>(read: () => Value | Promise<Value>, timeout = 20_000) {
  return expect.poll(read, { timeout, interval: 20 });
}

export function record(body: string, fields?: Partial<NewRecord>): NewRecord {
  return { id: newId(Date.now()), envelope: '[1]', body, ...fields };
}

/** Records whose ids were made in one millisecond, so that they share runs. */
export function batch(count: number, fields?: (index: number) => Partial<NewRecord>): NewRecord[] {
  const now = Date.now();
  return Array.from({ length: count }, (_, index) => ({
    id: newId(now),
    envelope: '[1]',
    body: `m${index}`,
    ...fields?.(index),
  }));
}

export const bodies = (records: readonly { body: string }[]) => records.map(({ body }) => body);

/** One queue of a bare adapter. */
export function queueOf(adapter: Adapter, name = 'jobs') {
  const sender = randomUUID();
  let sequence = 0;
  const queue = {
    adapter,
    send: (records: NewRecord[]) => adapter.send(name, records, { sender, sequence: ++sequence }),
    async claim(fields?: Partial<ClaimRequest>) {
      const request = { claimId: randomUUID(), max: 5000, maxBytes: 2 ** 23, lease: HOUR, ...fields };
      return (await adapter.claim(name, request)).records;
    },
    settle(kind: 'remove' | 'release', records: readonly ClaimedRecord[]) {
      const outcomes = records.map(({ receipt }) => ({ kind, receipt }));
      return adapter.settle(name, outcomes);
    },
    async drain(fields?: Partial<ClaimRequest>) {
      const drained: ClaimedRecord[] = [];
      for (let held = await queue.claim(fields); held.length > 0; held = await queue.claim(fields)) {
        drained.push(...held);
        await queue.settle('remove', held);
      }
      return drained;
    },
    stats: () => adapter.stats(name),
    lookup: adapter.capabilities.lookup as NonNullable<Adapter['capabilities']['lookup']>,
    registry: adapter.capabilities.registry as NonNullable<Adapter['capabilities']['registry']>,
  };
  return queue;
}

/** Sends a record and takes it again. */
export async function expectWorking(adapter: Adapter, name?: string): Promise<void> {
  const queue = queueOf(adapter, name);
  await queue.send([record('hello')]);
  expect(bodies(await queue.drain())).toEqual(['hello']);
}

/** Watches a queue, and resolves once it is listening. */
export async function watching(adapter: Adapter, name = 'jobs') {
  const watcher = { wakes: 0 };
  adapter.watch(name, () => watcher.wakes++);
  await eventually(() => watcher.wakes).toBeGreaterThan(0);
  return watcher;
}
