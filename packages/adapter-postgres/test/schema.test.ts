import { readFileSync } from 'node:fs';
import { untyped } from '@ackord/core';
import { expect, inject, test } from 'vitest';
import { migrationSql } from '../src/index.ts';
import { bodies, clientOf, record, session, spareSchema, storeOf, until, withParameters } from './support.ts';

const url = inject('postgresUrl');

test('20 clients that start together on an empty schema all start, whatever their isolation level', async () => {
  const schema = spareSchema(url);
  const strict = withParameters(url, { options: '-c default_transaction_isolation=serializable' });
  const stores = await Promise.all(
    Array.from({ length: 20 }, (_, n) => storeOf({ url: n % 2 ? strict : url, schema }, { namespace: 'shared' })),
  );
  await Promise.all(stores.map((store, n) => store.send(record(n))));
  expect(await stores[0].claim()).toHaveLength(20);
  expect(await (await session(url)).value(`select count(*)::int from ${schema}.schema_version`)).toBe(1);
});

test('a migrator that is killed midway leaves nothing, and the one behind it finishes', async () => {
  const schema = spareSchema(url);
  const [doomed, admin] = [await session(url), await session(url)];
  await doomed.query(`begin; ${migrationSql(schema)}`);
  const opening = storeOf({ url, schema });
  const isWaitedFor = 'select count(*)::int from pg_stat_activity where $1 = any (pg_blocking_pids(pid))';
  await until(async () => expect(await admin.value(isWaitedFor, [doomed.processID])).toBe(1));
  await admin.query('select pg_terminate_backend($1)', [doomed.processID]);

  const store = await opening;
  await store.send(record('a'));
  expect(bodies(await store.claim())).toEqual(['a']);
});

test('with migrate: false, a missing schema is named and not created, and migrationSql() supplies it', async () => {
  const schema = spareSchema(url, `Odd-Name_${Date.now()}`);
  const source = withParameters(url, { schema });
  const admin = await session(url);
  await expect(clientOf(source, { migrate: false })).rejects.toThrow(
    new RegExp(`"${schema}" is not set up.*ackord migrate`),
  );
  expect(await admin.value('select count(*)::int from pg_namespace where nspname = $1', [schema])).toBe(0);

  const searchPath = await admin.value('show search_path');
  await admin.query(`begin; ${migrationSql(schema)}; ${migrationSql(schema)}`);
  expect(await admin.value('show search_path')).toBe(searchPath);
  await admin.query('commit');

  const { client } = await clientOf(source, { migrate: false });
  await client.producer('q').send(untyped(1));
  expect(await client.queue('q').stats()).toMatchObject({ ready: 1 });
});

test('a newer schema is refused by name, by the adapter and by the SQL', async () => {
  const schema = spareSchema(url);
  const admin = await session(url);
  await admin.query(`${migrationSql(schema)}; update ${schema}.schema_version set version = 2`);
  const message = expect.stringMatching(new RegExp(`"${schema}" has version 2.*version 1`));
  await expect(clientOf({ url, schema })).rejects.toMatchObject({ code: 'FORMAT', message });
  await expect(admin.query(migrationSql(schema))).rejects.toMatchObject({ message });
});

test('rows in format 1 are read', async () => {
  const schema = spareSchema(url);
  const fixture = readFileSync(new URL('fixtures/format-1.sql', import.meta.url), 'utf8');
  await (await session(url)).query(`${migrationSql(schema)}; set search_path = ${schema}; ${fixture}`);

  const { client } = await clientOf({ url, schema }, { namespace: 'fixture', migrate: false });
  expect(await client.queue('jobs').stats()).toMatchObject({ ready: 8, delayed: 1, active: 0, dead: 1 });
  expect(await client.queue('paused').isPaused()).toBe(true);
  expect((await client.queue('jobs').list({ state: 'delayed' })).messages).toMatchObject([
    { body: 'delayed', dueAt: new Date('2100-01-01T00:00:00Z') },
  ]);
  const again = await client.producer('jobs').send(untyped('again', { unique: { key: 'k', onDuplicate: 'keep' } }));
  expect(again.status).toBe('existing');

  const seen = [];
  await client.consume('jobs', ({ body }) => void seen.push(body), { concurrency: 1 });
  await until(() => expect(seen).toHaveLength(8));
  expect(seen).toEqual(['urgent', 'held', 'first', 'second', 'group 1', 'unique', 'staged', 'group 2']);
});
