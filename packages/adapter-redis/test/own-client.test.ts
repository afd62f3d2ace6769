import { randomUUID } from 'node:crypto';
import { expect, inject, test } from 'vitest';
import {
  eventually,
  expectWorking,
  inspector,
  OWN_SEND_WAKES,
  open,
  privateRedis,
  queueOf,
  record,
  watching,
} from './support.ts';

test.each([
  {},
  { protocol: 2 },
  { replyMapping: 'resp3', stringNumbers: true },
  { lazyConnect: true, enableOfflineQueue: false },
  { enableAutoPipelining: true, commandTimeout: 60_000, maxRetriesPerRequest: null },
  { keyPrefix: 'app[1]*:' },
] as const)('a client with %j works, and is left as it was', async (options) => {
  const client = inspector(inject('redisUrl'), options as never);
  const listeners = client.listenerCount('error');
  const adapter = await open(client);
  const queue = queueOf(adapter);
  const watcher = await watching(adapter);
  watcher.wakes = 0;
  await queue.send([record('a')]);
  await eventually(() => watcher.wakes).toBe(OWN_SEND_WAKES);
  expect(await queue.stats()).toMatchObject({ ready: 1, delayed: 0, active: 0 });
  expect(await adapter.queues()).toEqual(['jobs']);
  expect(await queue.drain()).toHaveLength(1);
  await adapter.close();

  expect(client.listenerCount('error')).toBe(listeners);
  if (client.status === 'wait') await client.connect();
  expect(await client.ping()).toBe('PONG');
});

test("a client's key prefix and selected database are kept", async () => {
  const { url } = await privateRedis();
  const client = inspector(url, { keyPrefix: 'app:' });
  await client.select(3);
  await queueOf(await open(client, { namespace: 'shop' })).send([record('a')]);
  expect(await inspector(url, { db: 3 }).exists('app:ackord:shop:{jobs}:data')).toBe(1);
  expect(await inspector(url).dbsize()).toBe(0);
});

test('a client that is blocked, or is a subscriber, holds nothing up', async () => {
  const [blocked, subscriber] = [inspector(inject('redisUrl')), inspector(inject('redisUrl'), { protocol: 2 })];
  blocked.blpop(randomUUID(), 0).catch(() => {});
  await subscriber.subscribe(randomUUID());
  await expectWorking(await open(blocked));
  await expectWorking(await open({ client: subscriber }));
});

test('options of ioredis name a server, and 200 queues share three connections', async () => {
  const { url, port } = await privateRedis();
  const adapter = await open({ host: '127.0.0.1', port, connectionName: 'worker' });
  const use = async (name: string) => {
    const queue = queueOf(adapter, name);
    await watching(adapter, name);
    await queue.send([record('a')]);
    const [held] = await queue.claim();
    await adapter.renew(name, [held.receipt], 1000);
  };
  await Promise.all(Array.from({ length: 200 }, (_, index) => use(`queue-${index}`)));
  const admin = inspector(url);
  const connections = async () => String(await admin.client('LIST')).split('name=worker').length - 1;
  expect(await connections()).toBe(3);
  await adapter.close();
  await eventually(connections).toBe(0);
});
