import { readFileSync } from 'node:fs';
import { Cluster } from 'ioredis';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { batch, eventually, expectWorking, OWN_SEND_WAKES, open, queueOf, watching } from './support.ts';
import { makeCertificate, startCluster } from './topologies.ts';

let tls;
let cluster;

beforeAll(async () => {
  tls = await makeCertificate();
  cluster = await startCluster({ tls });
});

afterAll(async () => {
  await cluster?.stop();
  tls?.remove();
});

test('queues spread over a cluster, each in one slot, and are woken and listed, over TLS', async () => {
  const adapter = await open(`${cluster.url}?tls=true&ca=${tls.cert}`, { namespace: 'shop' });
  const names = ['a', 'b', 'c', 'a:dead', 'e', 'f'];
  for (const name of names) {
    const watcher = await watching(adapter, name);
    await queueOf(adapter, name).send(batch(3, (index) => [{}, { group: 'g' }, { at: 1 }][index]));
    await eventually(() => watcher.wakes).toBe(1 + OWN_SEND_WAKES);
  }
  for (const { admin } of cluster.primaries) expect(await admin.keys('ackord:shop:*')).not.toEqual([]);
  expect((await adapter.queues()).sort()).toEqual(names.toSorted());
  for (const name of names) expect(await queueOf(adapter, name).drain()).toHaveLength(3);

  const { registry } = queueOf(adapter);
  const change = { key: 'k', expected: undefined, value: 'v' };
  expect(await registry.swap({ name: 'topics' }, [change])).toEqual([true]);
  expect(await registry.swap({ name: 'ticks', queue: 'a' }, [{ ...change, send: batch(1) }])).toEqual([true]);
  expect((await adapter.diagnose?.())?.map(({ level }) => level)).toEqual(Array(10).fill('ok'));
});

test("the application's Cluster works with its own settings, and stays open", async () => {
  const client = new Cluster([{ host: '127.0.0.1', port: cluster.primaries[0].port }], {
    scaleReads: 'slave',
    redisOptions: { keyPrefix: 'app:', tls: { ca: readFileSync(tls.cert) } },
  });
  onTestFinished(() => client.disconnect());
  const adapter = await open(client, { namespace: 'own' });
  await expectWorking(adapter);
  await queueOf(adapter).send(batch(1));
  await adapter.close();
  expect(await client.exists('ackord:own:{jobs}:data')).toBe(1);
  await expect(open({ client, keyPrefix: '{}' })).rejects.toThrow(/empty hash tag/);
});

test('a plain URL for a node of a cluster is refused with the right scheme', async () => {
  await expect(open(`rediss://127.0.0.1:${cluster.primaries[0].port}?ca=${tls.cert}`)).rejects.toThrow(
    'redis+cluster://',
  );
});
