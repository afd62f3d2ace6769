import { randomUUID } from 'node:crypto';
import { untyped } from '@ackord/core';
import { expect, inject, test } from 'vitest';
import { appPool, bodies, clientOf, record, session, spareSchema, storeOf, until } from './support.ts';

const url = inject('postgresUrl');
const many = (count, fieldsOf = (_n) => ({})) => Array.from({ length: count }, (_, n) => record(n, fieldsOf(n)));

test.each(['garbage', 'two\nlines', 'a \x1e separator', '', null])(
  'a record overwritten with %j becomes a dead letter with its bytes, and its neighbours run',
  async (garbage) => {
    const { client, namespace } = await clientOf(url);
    await client.producer('q').sendBatch([untyped('before'), untyped('victim'), untyped('after')]);
    const spoil = `update ackord.pack set records = array(
      select case when record like '%victim%' then $2 else record end from unnest(records) record) where queue = $1`;
    await (await session(url)).query(spoil, [`${namespace}/q`, garbage]);
    expect((await client.queue('q').list()).messages).toHaveLength(3);

    const seen = [];
    await client.consume('q', ({ body }) => void seen.push(body));
    await until(async () => expect(await client.queue('q').stats()).toMatchObject({ ready: 0, active: 0, dead: 1 }));
    expect(seen).toEqual(['before', 'after']);
    for await (const letter of client.queue('q').dead.list()) {
      expect([letter.failure.reason, Buffer.from(letter.body).toString()]).toEqual(['unreadable', garbage ?? '']);
    }
  },
);

test('a send that was still committing is not passed, and comes before later ones', async () => {
  const store = await storeOf(url);
  const app = await session(url);
  await app.query('begin');
  await store.sendWithin(app, record('slow'), record('slow and due', { delay: 1 }));
  for (let n = 0; n < 3; n++) {
    await store.send(record(n));
    await store.remove(await store.claim());
  }
  expect(await store.claim()).toEqual([]);
  await app.query('commit');
  await store.send(record('later'));
  expect(bodies(await store.claim())).toEqual(['slow', 'later', 'slow and due']);
});

/** A store whose calls all run on one connection, so that `readsOf` can count the rows and index entries they touch. */
async function meteredStore() {
  const schema = spareSchema(url);
  const pool = appPool({ connectionString: url, max: 1 });
  const store = await storeOf({ pool, schema });
  const readsOf = async (call) => {
    await pool.query('begin');
    const { rows } = await pool.query(counter);
    await pool.query(call);
    const after = await pool.query(counter);
    await pool.query('commit');
    return after.rows[0].reads - rows[0].reads;
  };
  const counter = `select sum(pg_stat_get_xact_tuples_returned(oid))::int as reads from pg_class
    where relnamespace = '${schema}'::regnamespace`;
  return { ...store, schema, pool, readsOf };
}

test('under an old snapshot, a claim with a bookmark reads none of the deleted rows', async () => {
  const { adapter, schema, namespace, pool, readsOf, send, claim, remove } = await meteredStore();
  await (await session(url)).query('begin isolation level repeatable read; select 1');
  for (let n = 0; n < 100; n++) {
    await send(record(n), record(n, { priority: 5 }), record(n, { delay: 1 }));
    await remove(await claim());
  }
  await adapter.purge('q');
  await adapter.close();

  const call = (bookmark) =>
    `select indexes from ${schema}.claim('${namespace}/q', '${randomUUID()}', 1, 1, 1000, false, ${bookmark}, 0)`;
  const [, , bookmark] = JSON.parse((await pool.query(call('null'))).rows[0].indexes);
  expect(await readsOf(call('null'))).toBeGreaterThan(300);
  expect(await readsOf(call(`'${bookmark}'`))).toBeLessThan(5);
});

test.each(['never analyzed', 'analyzed when empty'])('calls read only what they need from tables %s', async (state) => {
  const { adapter, schema, namespace, pool, readsOf, send, claim, remove } = await meteredStore();
  const tables = ['pack', 'run', 'member', 'lease', 'spent', 'send_log'].map((table) => `${schema}.${table}`);
  for (const table of tables) await pool.query(`alter table ${table} set (autovacuum_enabled = off)`);
  if (state !== 'never analyzed') await pool.query(`vacuum analyze ${tables}`);
  const queue = `'${namespace}/q'`;
  const work = async (key) => {
    const sendWith = (args) => `${schema}.send('q', '1', ${args}, namespace => '${namespace}')`;
    const grouped = sendWith(`priority => 9, group_key => '${key}'`);
    const unique = sendWith(`delay => '1 hour', unique_key => '${key}', on_duplicate => 'replace'`);
    const claimId = randomUUID();
    const calls = [
      `${grouped}, ${grouped}, ${unique}, ${unique}`,
      `${schema}.claim(${queue}, '${claimId}', 1, 1, 60000, false, null, 9999)`,
      `${schema}.finish(${queue}, '${claimId}', '1', true)`,
      `${schema}.reschedule(${queue}, null, 'u${key}', 9999, null)`,
      `${schema}.get(${queue}, ${unique}::text)`,
      `${schema}.cancel(${queue}, ${unique}::text)`,
    ];
    let reads = 0;
    for (const call of calls) reads += await readsOf(`select ${call}`);
    return reads;
  };
  // The plans are made now, and kept.
  await work('early');
  await remove(await claim());

  // Ids from different times get a pack each, and alternating kinds a run each.
  const fieldsOf = (n) => ({ id: randomUUID(), ...(n % 2 && { group: `g${n % 2000}` }) });
  await send(...many(4000, fieldsOf));
  await adapter.close();
  expect(await work('late')).toBeLessThan(200);
});

test('no row outlives its messages, however they leave', async () => {
  const schema = spareSchema(url);
  const { adapter, send, sendWithin, claim, remove, release } = await storeOf({ url, schema });
  const app = await session(url);
  const kinds = [{}, { group: 'g' }, { delay: 3_600_000 }, { priority: 1 }];
  const keys = (n) => ({ unique: { key: `k${n % 5}`, onDuplicate: n % 2 ? 'keep' : 'replace' } });
  await send(...many(100), ...many(100, (n) => kinds[n % 4]), ...many(20, keys));
  const held = await claim(170);
  await send(...many(20, keys));
  await sendWithin(app, ...many(20, keys), ...many(4, (n) => kinds[n]));
  const [waiting] = (await adapter.capabilities.lookup.list('q', { state: 'delayed', max: 1, maxBytes: 1 })).records;
  expect(await adapter.capabilities.lookup.cancel('q', waiting.id)).toBe(true);

  const third = (rest) => held.filter((_, n) => n % 3 === rest);
  await remove(third(0));
  await release(third(1));
  await adapter.settle(
    'q',
    third(2).map(({ receipt, ...record }) => ({ kind: 'putBack', receipt, record })),
  );
  await remove(await claim(50));
  await adapter.purge('q');
  for (const table of ['pack', 'spent', 'run', 'lease', 'member', 'doorbell']) {
    expect([table, await app.value(`select count(*)::int from ${schema}.${table}`)]).toEqual([table, 0]);
  }
});

test('senders that have been quiet for ten minutes are forgotten', async () => {
  const schema = spareSchema(url);
  const { adapter } = await storeOf({ url, schema });
  const app = await session(url);
  await app.query(`insert into ${schema}.send_log select gen_random_uuid(), 1, 0 from generate_series(1, 50)`);
  for (let n = 0; n < 30; n++) await adapter.send('q', [record(n)], { sender: randomUUID(), sequence: 1 });
  expect(await app.value(`select count(*)::int from ${schema}.send_log where sent_at > 0`)).toBe(30);
  expect(await app.value(`select count(*)::int from ${schema}.send_log where sent_at = 0`)).toBeLessThan(30);
});

test.each(['on its own', 'in a transaction'])(
  "a group's send, %s, that races the ack is never stranded",
  async (how) => {
    const consumer = await storeOf(url);
    const producer = await storeOf(url, { namespace: consumer.namespace });
    const app = await session(url);
    const send = (n) =>
      (how === 'on its own' ? producer.send : producer.sendWithin.bind(null, app))(record(n, { group: 'g' }));
    await send(0);
    for (let n = 0; n < 150; n++) {
      const held = await consumer.claim();
      expect(bodies(held)).toEqual([n]);
      await Promise.all([consumer.remove(held), send(n + 1)]);
    }
  },
);

test('an open transaction with keyed sends blocks no claim, send, ack or purge of those keys', async () => {
  const store = await storeOf(url);
  const keyed = (name) => [
    record(`${name} group`, { group: 'k' }),
    record(`${name} unique`, { unique: { key: 'k', onDuplicate: 'replace' } }),
  ];
  await store.send(...keyed('first'));
  const apps = [await session(url), await session(url)];
  for (const [n, app] of apps.entries()) {
    await app.query('begin isolation level repeatable read');
    expect(await store.sendWithin(app, ...keyed(`open ${n}`))).toMatchObject([
      { status: 'stored' },
      { status: 'replaced' },
    ]);
  }

  const held = await store.claim();
  expect(bodies(held)).toEqual(['first group', 'first unique']);
  await store.send(...keyed('second'));
  await store.remove(held);
  expect(await store.adapter.purge('q')).toBe(2);

  for (const app of apps) await app.query('commit');
  expect(await store.adapter.stats('q')).toMatchObject({ ready: 3 });
  expect(bodies(await store.claim())).toEqual(['open 0 group', 'open 1 unique']);
});

test('more falling due than one claim lets in still come in order of due time', async () => {
  const store = await storeOf(url);
  const at = (await store.adapter.time()) + 1500;
  const dueOf = (n) => at + ((n * 7919) % 200);
  const records = many(24_000, (n) => ({ at: dueOf(n) }));
  await store.send(...records);
  await until(async () => expect(await store.adapter.stats('q')).toMatchObject({ ready: 24_000 }));

  const seen = [];
  while (seen.length < 24_000) seen.push(...bodies(await store.claim(5000)));
  expect(seen).toEqual(bodies(records).sort((a, b) => dueOf(a) - dueOf(b) || a - b));
});
