import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { defineMessage, untyped } from '@ackord/core';
import { expect, inject, onTestFinished, test } from 'vitest';
import { startProxy } from './proxy.ts';
import { appPool, bodies, clientOf, randomName, record, session, storeOf, until, withParameters } from './support.ts';

const url = inject('postgresUrl');
const Job = defineMessage<number>('job');
const NAMED = 'from pg_stat_activity where application_name = $1';

/** Sends plain and keyed messages to competing consumers, through every kind of call. */
async function exercise(source) {
  const { client, errors } = await clientOf(source);
  const seen: number[] = [];
  const queue = client.queue('q');
  const { id } = await client.producer('q').send(Job(-1, { delay: '1h' }));
  expect(await queue.get(id)).toMatchObject({ body: -1, state: 'delayed' });
  expect(await queue.cancel(id)).toBe(true);
  await queue.pause();
  await queue.resume();

  await client.consume('q', [Job.handler(({ body }) => void seen.push(body))]);
  await client.consume('q', [Job.transactionalHandler(async ({ body }) => void seen.push(body))]);
  const numbers = Array.from({ length: 60 }, (_, n) => n);
  for (const n of numbers) await client.producer('q').send(Job(n, n % 2 ? { group: `it's \\ ${n % 3}` } : {}));
  await until(async () => expect(await queue.stats()).toMatchObject({ ready: 0, delayed: 0, active: 0, dead: 0 }));
  expect({ seen: seen.sort((a, b) => a - b), errors }).toEqual({ seen: numbers, errors: [] });
  await client.close();
}

test.each([
  ['one connection', { max: 1 }],
  ['parsers that spoil every type', { types: { getTypeParser: () => () => 'spoilt' } }],
  ['binary results', { binary: true }],
  ['pipelining', { pipeline: true }],
  ['SERIALIZABLE', { options: '-c default_transaction_isolation=serializable -c standard_conforming_strings=off' }],
  ['another search path and time zone', { options: '-c search_path=pg_catalog -c timezone=Asia/Kathmandu' }],
])("the application's pool works with %s, and stays open", async (_, config) => {
  const pool = appPool({ connectionString: url, ...config });
  await exercise(pool);
  expect([pool.totalCount > 0, pool.idleCount, pool.listenerCount('error')]).toEqual([true, pool.totalCount, 0]);
  expect((await pool.query('select 1')).rowCount).toBe(1);
});

test.each(['set default_transaction_isolation = "repeatable read"', 'discard all'])(
  'calls go on after the application runs `%s` on a pooled connection',
  async (statement) => {
    const pool = appPool({ connectionString: url, max: 1 });
    const store = await storeOf(pool);
    const text = `it's \\ $1 é`;
    await store.send(record(1));
    await until(() => expect(pool.idleCount).toBe(1));
    await pool.query(statement);
    await store.send(record(text));
    expect(bodies(await store.claim())).toEqual([1, text]);
  },
);

test('an application that holds its whole pool stops no send, consumer or registry read', async () => {
  const pool = appPool({ connectionString: url, max: 1 });
  const held = await pool.connect();
  await exercise(pool).finally(() => held.release());
});

test("the adapter's own connections get the set-up of the application's pool", async () => {
  const name = randomName();
  const pool = appPool({
    connectionString: url,
    onConnect: (client) => client.query(`set application_name = ${name}`),
  });
  const store = await storeOf(pool);
  await new Promise((resolve) => store.adapter.watch('q', resolve));
  expect(await (await session(url)).value(`select count(*)::int ${NAMED} and query like 'listen%'`, [name])).toBe(1);
});

test('transactional handlers leave the pool a connection, so each can use it too', async () => {
  const pool = appPool({ connectionString: url, max: 3 });
  const { client } = await clientOf(pool);
  await client.producer('q').sendBatch(Array.from({ length: 20 }, (_, n) => Job(n)));
  let done = 0;
  const handler = Job.transactionalHandler(async () => {
    await pool.query('select 1');
    done++;
  });
  await client.consume('q', [handler], { concurrency: 20 });
  await until(() => expect(done).toBe(20));
});

test.each(['a URL', 'a pool with no error listener'])('with %s, ending every session crashes nothing', async (kind) => {
  const name = randomName();
  const named = withParameters(url, { application_name: name });
  const { client } = await clientOf(kind === 'a URL' ? named : appPool({ connectionString: named }));
  const admin = await session(url);
  const seen = new Set();
  await client.consume('q', ({ body }) => void seen.add(body), { lease: 500 });
  for (let round = 1; round <= 3; round++) {
    expect(await admin.value(`select count(pg_terminate_backend(pid))::int ${NAMED}`, [name])).toBeGreaterThan(0);
    await client.producer('q').send(untyped(round));
    await until(() => expect(seen.size).toBe(round));
  }
});

test.each(['a URL', 'a pool'])('with %s, a server that hangs up is named in the error', async (kind) => {
  const server = createServer((socket) => socket.once('data', () => socket.resetAndDestroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const address = `127.0.0.1:${server.address().port}`;
  const connectionString = `postgres://app@${address}/app`;
  await expect(clientOf(kind === 'a URL' ? connectionString : appPool({ connectionString }))).rejects.toMatchObject({
    code: 'UNAVAILABLE',
    message: expect.stringContaining(`PostgreSQL at ${address} cannot be reached`),
  });
});

test('connections do not grow with queues, and none is left after close', async () => {
  const proxy = await startProxy(url);
  const { client } = await clientOf({ url: proxy.url, maxConnections: 3 });
  const names = Array.from({ length: 200 }, (_, n) => `q${n}`);
  let handled = 0;
  let most = 0;
  const count = () => {
    handled++;
    most = Math.max(most, proxy.links.size);
  };
  await Promise.all(names.map((name) => client.consume(name, count)));
  await Promise.all(names.map((name) => client.producer(name).send(untyped(name))));
  await until(() => expect(handled).toBe(200));
  // One more for renewals, and the listener.
  expect(most).toBeLessThanOrEqual(5);
  await client.close();
  await until(() => expect(proxy.links.size).toBe(0));
});

test('a renewal goes through while every other connection hangs in a send', async () => {
  let hung = 0;
  const proxy = await startProxy(url, (text, link) => {
    link.silent ||= text.includes('hangs') && ++hung > 0;
  });
  const store = await storeOf({ url: proxy.url, maxConnections: 2 });
  await store.send(record('held'));
  const [{ receipt }] = await store.claim();
  for (let n = 0; n < 4; n++)
    store.adapter.send('q', [record('hangs')], { sender: randomUUID(), sequence: 1 }).catch(() => {});
  await until(() => expect(hung).toBe(2));
  expect(await store.adapter.renew('q', [receipt], 1000)).toBeUndefined();
});

test.each([0, 1])(
  'a consumer that stops reading its large claim blocks no other (%i claims before)',
  async (before) => {
    let freezes = false;
    const proxy = await startProxy(url, (text, link) => {
      if (freezes && text.includes('claimed')) link.server.pause();
    });
    const frozen = await storeOf(proxy.url);
    const other = await storeOf(url, { namespace: frozen.namespace });
    const large = () => record('x'.repeat(2 ** 20));
    await other.send(...Array.from({ length: 16 + before }, large), record('small'));
    if (before) await frozen.claim(1);

    freezes = true;
    frozen.claim(16).catch(() => {});
    await until(async () => expect(await other.adapter.stats('q')).toMatchObject({ ready: 1 }));
    expect(bodies(await other.claim())).toEqual(['small']);
  },
);

test('a call that is given up drops its silent connection, and the next gets a new one', async () => {
  const proxy = await startProxy(url);
  const store = await storeOf(proxy.url);
  for (const link of proxy.links) link.silent = true;
  await expect(store.adapter.stats('q', AbortSignal.timeout(50))).rejects.toMatchObject({ code: 'STORE' });
  expect(await store.adapter.stats('q')).toMatchObject({ ready: 0 });
});
