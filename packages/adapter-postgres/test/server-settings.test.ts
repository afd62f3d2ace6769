// What needs a server of its own: roles, databases, TLS and crashes.
import { appendFileSync, chmodSync, chownSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { untyped } from '@ackord/core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { findProgram, startPostgres } from '../../../test/servers/index.ts';
import { run } from '../../../test/servers/programs.ts';
import { migrationSql } from '../src/index.ts';
import { appPool, bodies, clientOf, record, session, storeOf, until, withParameters } from './support.ts';

let server;
let certificate;
const urlOf = (user, database = 'postgres') => `postgres://${user}@127.0.0.1:${server.port}/${database}`;
const findings = async (source) =>
  Object.fromEntries((await (await clientOf(source)).client.diagnose()).map((each) => [each.check, each]));

beforeAll(async () => {
  server = await startPostgres({ args: ['-c', 'wal_level=logical', '-c', 'wal_writer_delay=10s'] });
  const data = join(server.folder, 'data');
  certificate = join(data, 'server.crt');
  const key = join(data, 'server.key');
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN=localhost';
  const names = 'subjectAltName=IP:127.0.0.1,DNS:localhost';
  await run(await findProgram('openssl'), [
    ...request.split(' '),
    '-addext',
    names,
    '-out',
    certificate,
    '-keyout',
    key,
  ]);
  chmodSync(key, 0o600);
  chownSync(key, statSync(data).uid, statSync(data).gid);
  appendFileSync(join(data, 'postgresql.conf'), 'ssl = on\n');
  const rules = ['hostnossl all secure all reject', 'host all secure all scram-sha-256', 'host all all all trust'];
  writeFileSync(join(data, 'pg_hba.conf'), `${rules.join('\n')}\n`);
  await server.restart();
});
afterAll(() => server?.stop());

async function roundTrip(source, body = 'hello', options = {}) {
  const { client, errors } = await clientOf(source, options);
  const seen = [];
  await client.consume('q', (message) => void seen.push(message.body));
  await client.producer('q').send(untyped(body, { group: 'g' }));
  await until(async () => expect(await client.queue('q').stats()).toMatchObject({ ready: 0, active: 0 }));
  expect({ seen, errors }).toEqual({ seen: [body], errors: [] });
  return client;
}

test('TLS: the certificate is checked, and every connection uses it', async () => {
  const admin = await session(server.url);
  await admin.query("create role secure superuser login password 'hunter2'");
  const url = urlOf('secure:hunter2');
  await expect(clientOf(url)).rejects.toMatchObject({ code: 'REFUSED' });
  await expect(clientOf(`${url}?sslmode=verify-full`)).rejects.toThrow(/self.signed certificate/);

  const trusting = withParameters(url, { sslmode: 'verify-full', sslrootcert: certificate });
  const ssl = { ca: readFileSync(certificate) };
  const pool = appPool({
    host: '127.0.0.1',
    port: server.port,
    user: 'secure',
    password: 'hunter2',
    database: 'postgres',
    ssl,
  });
  for (const source of [trusting, { url, connection: { ssl } }, pool]) {
    const client = await roundTrip(source);
    expect(await client.diagnose()).toContainEqual(expect.objectContaining({ check: 'wake-ups', level: 'ok' }));
  }

  const error = await clientOf(trusting.replace('hunter2', 'hunter3')).catch((error) => error);
  expect(error).toMatchObject({ code: 'REFUSED', message: expect.stringMatching(/password authentication failed/) });
  expect(inspect(error, { depth: 9 })).not.toContain('hunter3');
});

test('a role with no DDL rights is told what is missing, and works once it has the documented grants', async () => {
  const admin = await session(server.url);
  await admin.query('create role app login');
  const source = { url: urlOf('app'), schema: 'granted' };
  await expect(clientOf(source)).rejects.toThrow(/may not create it.*ackord migrate/);
  await admin.query(migrationSql('granted'));
  await expect(clientOf(source)).rejects.toThrow(/may not use the schema "granted"/);

  await admin.query(`grant usage on schema granted to app;
    grant select, insert, update, delete on all tables in schema granted to app;
    grant usage on all sequences in schema granted to app`);
  expect(await (await roundTrip(source)).diagnose()).toHaveLength(3);
});

test('the owner of an empty schema migrates it without the right to create schemas', async () => {
  await (await session(server.url)).query('create role tenant login; create schema tenant authorization tenant');
  await roundTrip({ url: urlOf('tenant'), schema: 'tenant' });
});

test('an encoding that cannot hold the text is refused, and one that keeps bytes is not', async () => {
  const admin = await session(server.url);
  await admin.query("create database latin template template0 encoding 'LATIN1'");
  await admin.query("create database bytes template template0 encoding 'SQL_ASCII'");
  await expect(clientOf(urlOf('postgres', 'latin'))).rejects.toThrow(/encoding is LATIN1.*UTF8/);
  await roundTrip(urlOf('postgres', 'bytes'), 'é 日本 😀 \ud83d \0');
  await expect(clientOf(urlOf('postgres', 'missing'))).rejects.toMatchObject({ code: 'REFUSED' });
});

test('a publication of all tables stops no update or delete', async () => {
  await (await session(server.url)).query('create database published');
  await (await session(urlOf('postgres', 'published'))).query('create publication everything for all tables');
  await roundTrip(urlOf('postgres', 'published'));
});

test('calls share one connection when the server has no room for another', async () => {
  await (await session(server.url)).query(
    'create role scarce login connection limit 1; create schema scarce authorization scarce',
  );
  const { client } = await clientOf({ url: urlOf('scarce'), schema: 'scarce' });
  const names = Array.from({ length: 100 }, (_, n) => `q${n}`);
  await Promise.all(names.map((name) => client.producer(name).send(untyped(name))));
  expect(await client.queues()).toHaveLength(100);
});

test('diagnose names a setting that can lose messages, and the session with an old snapshot', async () => {
  expect(Object.values(await findings(server.url)).map(({ level }) => level)).toEqual(['ok', 'ok', 'ok']);

  const [reader, writer] = [await session(server.url), await session(server.url)];
  await reader.query('begin isolation level repeatable read; select 1');
  await writer.query('set synchronous_commit = off');
  await writer.query('do $$ begin for i in 1 .. 10000 loop perform pg_current_xact_id(); commit; end loop; end $$');
  expect(await findings(withParameters(server.url, { options: '-c synchronous_commit=off' }))).toMatchObject({
    durability: { level: 'warning', message: expect.stringContaining('synchronous_commit is off') },
    snapshots: { level: 'warning', message: expect.stringContaining(`session ${reader.processID} `) },
  });
});

test('a crash keeps sends, acks and keyed claims, and the plain claims that it undoes are claimed again', async () => {
  const store = await storeOf(server.url);
  await store.send(record('acked'), record('grouped', { group: 'g' }), record('undone'), record('waiting'));
  await store.remove(await store.claim(1));
  const grouped = await store.claim(1);
  const plain = await store.claim(1, 500);
  await store.claim(1, 500);
  expect(await store.claim()).toEqual([]);
  expect(bodies([...grouped, ...plain])).toEqual(['grouped', 'undone']);

  await server.kill();
  await expect(store.adapter.stats('q')).rejects.toMatchObject({ code: expect.stringMatching(/UNAVAILABLE|STORE/) });
  await server.restart();
  const seen = [];
  await until(async () => {
    seen.push(...bodies(await store.claim()));
    expect(seen).toEqual(['undone', 'waiting']);
  });
  expect(await store.remove(grouped)).toBeUndefined();
});
