import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startPostgres } from '../../../test/servers/index.ts';
import { record, session, spareSchema, storeOf, until } from './support.ts';

// A server of its own, since any open transaction that has written holds tallies back.
let server;
beforeAll(async () => {
  server = await startPostgres({ args: ['-c', 'fsync=off'] });
}, 60_000);
afterAll(() => server.stop());

/** A queue of 2,500 ready and 2,500 delayed messages, each sent alone, once `stats` has had it tallied. */
async function talliedBacklog(first = []) {
  const schema = spareSchema(server.url);
  const store = await storeOf({ url: server.url, schema });
  const app = await session(server.url);
  if (first.length > 0) await store.send(...first);
  for (let part = 0; part < 5; part++) {
    await app.query(`select ${schema}.send('q', '1', delay => n % 2 * interval '1h', namespace => '${store.namespace}')
      from generate_series(1, 1000) n`);
  }
  const tallies = () => app.value(`select count(*)::int from ${schema}.tally`);
  const expectCounts = async (ready, delayed) =>
    expect(await store.adapter.stats('q')).toMatchObject({ ready, delayed });
  await until(async () => {
    await expectCounts(2500 + first.length, 2500);
    expect(await tallies()).toBe(2);
  });
  return { ...store, schema, app, tallies, expectCounts };
}

test('a tallied backlog is counted exactly however its entries leave, and no tally outlives it', async () => {
  const batch = Array.from({ length: 10 }, (_, n) => record(n));
  const { adapter, claim, remove, release, tallies, expectCounts } = await talliedBacklog(batch);
  const { lookup } = adapter.capabilities;

  await remove(await claim(3));
  await expectCounts(2507, 2500);
  await lookup.cancel('q', batch[5].id);
  await expectCounts(2506, 2500);
  const held = await claim(1506);
  await expectCounts(1000, 2500);
  await release(held.slice(0, 100));
  await remove(held.slice(100));
  await expectCounts(1100, 2500);
  const [waiting] = (await lookup.list('q', { state: 'delayed', max: 1, maxBytes: 1 })).records;
  await lookup.reschedule('q', { id: waiting.id }, {});
  await expectCounts(1101, 2499);

  expect(await adapter.purge('q')).toBe(3600);
  await expectCounts(0, 0);
  expect(await tallies()).toBe(0);
});

test('tallies follow delayed entries that are taken, and go with their last entry', async () => {
  const { adapter, remove, tallies, expectCounts } = await talliedBacklog();
  const take = async (max) => {
    const request = { claimId: randomUUID(), max, maxBytes: 2 ** 26, lease: 60_000, includeDelayed: true };
    await remove((await adapter.claim('q', request)).records);
  };
  await take(3000);
  await expectCounts(0, 2000);
  await take(3000);
  await expectCounts(0, 0);
  expect(await tallies()).toBe(0);
});

test('a sender has its backlog tallied before anyone asks for stats', async () => {
  const schema = spareSchema(server.url);
  const { send, sendWithin } = await storeOf({ url: server.url, schema });
  const app = await session(server.url);
  for (let n = 0; n < 2000; n++) await Promise.all([send(record(n)), sendWithin(app, record(n))]);
  await until(async () => expect(await app.value(`select count(*)::int from ${schema}.tally`)).toBeGreaterThan(0));
});

test('stats reads only the runs that no tally covers', async () => {
  const { app, schema, namespace } = await talliedBacklog();
  const reads = () => app.value(`select pg_stat_get_xact_tuples_returned('${schema}.run_by_writer'::regclass)::int`);
  await app.query('begin');
  const before = await reads();
  await app.query(`select ${schema}.stats('${namespace}/q')`);
  expect((await reads()) - before).toBe(1000);
  await app.query('commit');
});

test('under an old snapshot, claims do not pass over the tallies of a backlog that has gone', async () => {
  const { app, schema, namespace, claim, remove, send, adapter } = await talliedBacklog();
  await (await session(server.url)).query('begin isolation level repeatable read; select 1');
  for (let n = 0; n < 100; n++) await remove(await claim(1));
  await adapter.purge('q');
  await send(record('new'));

  const reads = () => app.value(`select pg_stat_get_xact_tuples_returned('${schema}.tally_pkey'::regclass)::int`);
  await app.query('begin');
  const before = await reads();
  await app.query(`select ${schema}.claim('${namespace}/q', '${randomUUID()}', 1, 1, 1000, false, null, 0)`);
  expect(await reads()).toBe(before);
  await app.query('commit');
});

test("another server's tallies, as after a restore, are ignored and replaced", async () => {
  const { app, schema, expectCounts } = await talliedBacklog();
  await app.query(`update ${schema}.tally set server_start = '2000-01-01', ready = 7`);
  await until(async () => {
    await expectCounts(2500, 2500);
    expect(await app.value(`select sum(ready)::int from ${schema}.tally`)).toBe(2000);
  });
});
