import { PermanentError, RefusedError, UnavailableError, untyped } from '@ackord/core';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../../test/servers/index.ts';
import { bodies, labels, openClient, openQueue, record } from './open.ts';
import { startProxy } from './proxy.ts';
import { otherClient, sendLine, startKestrel, startKestrelProcess } from './servers.ts';

const patiently = { timeout: 20_000 };
const hostsOf = (servers) => servers.map(({ port }) => `127.0.0.1:${port}`);
const countsOn = (servers, field) => Promise.all(servers.map((server) => otherClient(server).count('q', field)));
const startThree = (first) => Promise.all([startKestrel(first), startKestrel(), startKestrel()]);

test('sends spread over the servers, and claims drain them all', async () => {
  const servers = await startThree();
  const queue = await openQueue({ hosts: hostsOf(servers) });
  for (const body of labels(6, 'single')) await queue.send([body]);
  await queue.send(labels(300));
  expect(await countsOn(servers)).toEqual([102, 102, 102]);
  expect(await queue.stats()).toEqual({ ready: 306, delayed: 0, active: 0 });
  expect(new Set(bodies(await queue.drain({ max: 2 }))).size).toBe(306);
});

test('a server that is full is passed over, and a record that all refuse is refused alone', async () => {
  const servers = await Promise.all([1, 5].map((maxItems) => startKestrel({ queues: { q: { maxItems } } })));
  const queue = await openQueue({ hosts: hostsOf(servers) });
  for (const body of labels(5)) expect(await queue.send([body])).toBeUndefined();
  expect(await queue.send(['fits', 'does not'])).toEqual([
    { status: 'stored' },
    { status: 'refused', error: expect.any(RefusedError) },
  ]);
  expect(await countsOn(servers)).toEqual([1, 5]);
});

test('a read-only server is drained, delayed records and retries included', async () => {
  const [leaving, staying] = await startThree();
  await (await openQueue(leaving.url)).send(['retried', record('delayed', { delay: 50 })]);
  await sendLine(leaving, 'status readonly');
  const queue = await openQueue({ hosts: hostsOf([leaving, staying]) });
  for (const body of labels(2)) await queue.send([body]);
  await expect.poll(() => otherClient(staying).count('q')).toBe(2);
  await expect
    .poll(async () => {
      await queue.putBack(await queue.take());
      return countsOn([leaving, staying]);
    }, patiently)
    .toEqual([0, 4]);
});

test('a server that goes silent holds up neither claims nor renewals, and is used again when it answers', async () => {
  const [quiet, healthy] = await startThree();
  const proxy = await startProxy(quiet.port);
  const queue = await openQueue({ hosts: hostsOf([proxy, healthy]), timeout: '2s' });
  for (const body of labels(4)) await queue.send([body]);
  const receipts = (await queue.take({ max: 2 })).map(({ receipt }) => receipt);
  proxy.silent = true;
  const [claimed, statuses] = await Promise.all([queue.take(), queue.adapter.renew('q', receipts, 1000)]);
  expect(claimed).toHaveLength(1);
  expect(statuses.toSorted()).toEqual(['done', 'unknown']);
  await expect.poll(() => String(queue.errors), patiently).toContain('silent');
  proxy.silent = false;
  await expect.poll(async () => (await queue.take()).length, patiently).toBeGreaterThan(0);
});

test('a server that is down at the start is reported, and is drained once it is up', async () => {
  const [up, port] = [await startKestrel(), await freePort()];
  const queue = await openQueue({ hosts: hostsOf([{ port }, up]) });
  expect(queue.errors).toEqual([expect.any(UnavailableError)]);
  expect(queue.adapter.capabilities.lapses).toBe(false);
  await (await openQueue((await startKestrel({ port })).url)).send(['late']);
  await expect.poll(async () => bodies(await queue.take()), patiently).toEqual(['late']);
});

test('with a server down, stats counts the others and purge deletes nothing', async () => {
  const servers = await startThree();
  const queue = await openQueue({ hosts: hostsOf(servers) });
  await queue.send(labels(300));
  await servers[0].close();
  await expect.poll(() => queue.adapter.purge('q').catch((error) => error)).toBeInstanceOf(UnavailableError);
  expect(await queue.stats()).toEqual({ ready: 200, delayed: 0, active: 0 });
  expect(queue.errors).toEqual([expect.any(UnavailableError)]);
});

test('dead letters are listed and redriven once each, however they are spread', async () => {
  const servers = await startThree();
  const sent = [labels(1, 'a'), labels(15, 'b'), labels(200, 'c')];
  for (const [index, { url }] of servers.entries()) {
    const client = await openClient(url);
    await client.producer('q').sendBatch(sent[index].map((body) => untyped(body)));
    const consumer = await client.consume('q', () => Promise.reject(new PermanentError('no')));
    await expect
      .poll(() => client.queue('q').stats(), patiently)
      .toMatchObject({ active: 0, dead: sent[index].length });
    await consumer.stop();
  }
  const client = await openClient({ hosts: hostsOf(servers) });
  const { dead } = client.queue('q');
  const listed = [];
  for await (const { body } of dead.list()) listed.push(body);
  expect(listed.sort()).toEqual(sent.flat().sort());
  expect(await dead.redrive({ where: ({ body }) => body.endsWith('0') })).toBe(23);
  expect(await client.queue('q').stats()).toMatchObject({ ready: 23, active: 0, dead: 193 });
});

test('of three servers one is killed under load: nothing accepted is lost, and it is used again', async () => {
  const servers = await Promise.all(labels(3).map(() => startKestrelProcess()));
  for (const server of servers) onTestFinished(() => server.stop());
  const [sender, worker] = await Promise.all(labels(2).map(() => openClient({ hosts: hostsOf(servers) })));
  const producer = sender.producer('q');
  const accepted = [];
  let sending = true;
  const callers = labels(8).map(async (caller) => {
    for (let count = 0; sending; count++) {
      await producer.send(untyped(`${caller}-${count}`), count % 5 ? {} : { delay: 200 });
      accepted.push(`${caller}-${count}`);
    }
  });
  const goOn = (more, goal = accepted.length + more) =>
    expect.poll(() => accepted.length, patiently).toBeGreaterThan(goal);

  await goOn(300);
  const handled = new Set();
  await worker.consume('q', async ({ body }) => void handled.add(body));
  await goOn(300);
  const [victim] = servers;
  await victim.kill();
  await goOn(600);
  await victim.restart();
  const [stored] = await countsOn([victim], 'total_items');
  const other = otherClient(victim);
  await expect.poll(() => other.count('q', 'total_items'), patiently).toBeGreaterThan(stored + 200);
  sending = false;
  await Promise.all(callers);

  await expect.poll(() => accepted.filter((body) => !handled.has(body)), patiently).toEqual([]);
  await expect
    .poll(() => worker.queue('q').stats(), patiently)
    .toMatchObject({ ready: 0, delayed: 0, active: 0, dead: 0 });
}, 60_000);
