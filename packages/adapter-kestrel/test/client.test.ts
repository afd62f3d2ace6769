import { once } from 'node:events';
import { defineMessage, untyped } from '@ackord/core';
import { expect, test } from 'vitest';
import { labels, openClient } from './open.ts';
import { startProxy } from './proxy.ts';
import { otherClient, startKestrel } from './servers.ts';

const patiently = { timeout: 20_000 };

test('a delay that is longer than the lease gives one run, not early, though a worker is restarted', async () => {
  const server = await startKestrel();
  const runs = [];
  const startWorker = async () => {
    const client = await openClient(server.url);
    await client.consume('q', async ({ body }) => void runs.push({ body, at: Date.now() }), { lease: 500 });
    return client;
  };
  const [first] = await Promise.all(labels(3).map(startWorker));
  const sender = await openClient(server.url);
  const dueAt = Date.now() + 1900;
  await sender.producer('q').sendBatch([untyped('delayed', { at: dueAt }), untyped('ready')]);
  await expect.poll(() => runs.length > 0 && Date.now() > dueAt - 1000, patiently).toBe(true);
  await first.close();
  await startWorker();

  await expect.poll(() => runs.length, patiently).toBe(2);
  await expect.poll(() => sender.queue('q').stats(), patiently).toMatchObject({ ready: 0, delayed: 0, active: 0 });
  expect(runs.map(({ body }) => body)).toEqual(['ready', 'delayed']);
  expect(runs[1].at).toBeGreaterThanOrEqual(dueAt);
});

test.each(['stock=true', 'stock=false'])('no item is held by the wrong connection (%s)', async (parameter) => {
  const server = await startKestrel({ maxOpen: 1 });
  const [senderProxy, workerProxy] = [await startProxy(server.port), await startProxy(server.port)];
  const sender = await openClient(`${senderProxy.url}?${parameter}`);
  await sender.producer('q').sendBatch(['hangs', 'is cut off', 'plain'].map((body) => untyped(body)));
  expect(senderProxy.requests.filter((line) => line.startsWith('get'))).toEqual([]);
  expect(await otherClient(server).count('q', 'open_transactions')).toBe(0);

  const runs = [];
  let cutNextAck = false;
  workerProxy.onText = (text, link) => {
    if (!cutNextAck || !text.includes('q/close')) return undefined;
    cutNextAck = false;
    link.cut();
    return 'drop';
  };
  const handler = async ({ body, attempt }, context) => {
    const isFirst = !runs.some((run) => run.startsWith(body));
    runs.push(`${body} ${attempt}`);
    if (body === 'hangs' && isFirst) await once(context.signal, 'abort');
    if (body !== 'is cut off' || !isFirst) return;
    await expect.poll(() => sender.queue('q').stats(), patiently).toMatchObject({ ready: 0, delayed: 0, active: 1 });
    cutNextAck = true;
  };
  const worker = await openClient(`${workerProxy.url}?${parameter}`);
  await sender.producer('q').send(untyped('last'));
  await worker.consume(
    'q',
    async (message, context) => {
      if (message.body === 'is cut off') context.extendTimeout('20s');
      await handler(message, context);
    },
    { timeout: 300, backoff: 0 },
  );

  await expect.poll(() => runs.length, patiently).toBe(6);
  await expect.poll(() => sender.queue('q').stats(), patiently).toMatchObject({ ready: 0, delayed: 0, active: 0 });
  expect(runs.sort()).toEqual(['hangs 1', 'hangs 2', 'is cut off 1', 'is cut off 1', 'last 1', 'plain 1']);
});

test("other clients' items are untyped text or bytes, and a bare producer writes what they read", async () => {
  const server = await startKestrel();
  const [client, other] = [await openClient(server.url), otherClient(server)];
  const bytes = Uint8Array.of(0, 255);
  await other.set('in', 'héllo', Buffer.from(bytes));
  const producer = client.producer('out', { bare: true });
  const received = [];
  await client.consume(
    'in',
    async ({ type, body, attempt }) => {
      if (attempt === 1) throw new Error('once more');
      received.push({ type, body });
      await producer.send(untyped(body));
    },
    { backoff: 0, concurrency: 1 },
  );

  await expect.poll(() => other.count('out'), patiently).toBe(2);
  expect(received.map(({ type }) => type)).toEqual([undefined, undefined]);
  expect(received[0].body).toBe('héllo');
  expect([await other.get('out'), await other.get('out')]).toEqual([Buffer.from('héllo'), Buffer.from(bytes)]);
});

test('500 handlers run at once', async () => {
  const client = await openClient((await startKestrel({ maxOpen: 1 })).url);
  await client.producer('q').sendBatch(labels(600).map((body) => untyped(body)));
  let running = 0;
  let letGo;
  const gate = new Promise((resolve) => {
    letGo = resolve;
  });
  await client.consume(
    'q',
    async () => {
      if (++running === 500) letGo();
      await gate;
    },
    { concurrency: 500 },
  );
  await expect.poll(() => client.queue('q').stats(), patiently).toMatchObject({ ready: 0, active: 0, dead: 0 });
  expect(running).toBe(600);
});

test('a batch handler gets a full batch of 1,000', async () => {
  const client = await openClient((await startKestrel({ maxOpen: 1 })).url);
  const Row = defineMessage('row');
  const sent = labels(1000);
  await client.producer('q').sendBatch(sent.map((body) => Row(body)));
  const batches = [];
  const note = async (messages) => void batches.push(messages.map(({ body }) => body));
  await client.consume('q', Row.batchHandler(note, { size: 1000, wait: '15s' }));
  await expect.poll(() => client.queue('q').stats(), patiently).toMatchObject({ ready: 0, active: 0, dead: 0 });
  expect(batches).toEqual([sent]);
});

test('a batch leaves out the messages whose connections closed while it filled', async () => {
  const server = await startKestrel();
  const proxy = await startProxy(server.port);
  const [client, observer] = [await openClient(proxy.url), await openClient(server.url)];
  const Row = defineMessage('row');
  await observer.producer('q').send(Row('a'));
  const batches = [];
  const note = async (messages) => void batches.push(messages.map(({ body }) => body));
  const joined = new Promise((resolve) => client.on('started', resolve));
  await client.consume('q', Row.batchHandler(note, { size: 2, wait: '15s' }));
  await joined;
  proxy.cut();
  await expect.poll(() => batches, patiently).toEqual([['a']]);
});
