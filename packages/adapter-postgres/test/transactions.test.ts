import { defineMessage } from '@ackord/core';
import { sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { CompiledQuery, Kysely, PostgresDialect } from 'kysely';
import { expect, inject, test } from 'vitest';
import { appPool, clientOf, session, spareSchema, until } from './support.ts';

const url = inject('postgresUrl');
const Order = defineMessage<{ id: number; note?: string }>('order');

async function setUp() {
  const table = `${spareSchema(url)}.orders`;
  const app = await session(url);
  await app.query(
    `create schema ${table.split('.')[0]}; create table ${table} (id int unique deferrable initially deferred)`,
  );
  const ids = () => app.value(`select array(select id from ${table} order by id)`);
  return { ...(await clientOf(url)), table, ids, app };
}

/** As in docs/transactions.md. Each runs `work` in a transaction of its library's. */
const recipes = {
  Kysely: (pool, work) =>
    new Kysely({ dialect: new PostgresDialect({ pool }) })
      .transaction()
      .execute((trx) => work({ query: (text, values = []) => trx.executeQuery(CompiledQuery.raw(text, values)) })),
  Drizzle: (pool, work) =>
    drizzle(pool).transaction((tx) =>
      work({
        query: (text, values = []) =>
          tx.execute(
            sql.join(
              text.split(/\$(\d+)/).map((part, n) => (n % 2 ? sql.param(values[Number(part) - 1]) : sql.raw(part))),
            ),
          ),
      }),
    ),
};

test.each(Object.keys(recipes))('with %s, a row and its messages commit or roll back together', async (name) => {
  const { client, table, ids } = await setUp();
  const pool = appPool({ connectionString: url });
  const note = "it's $1 \\";
  const unique = { key: 'k', onDuplicate: 'keep' };
  const place = (id, fails) =>
    recipes[name](pool, async (transaction) => {
      await transaction.query(`insert into ${table} values ($1)`, [id]);
      await client.producer('q').send(Order({ id, note }), { transaction });
      const results = await client
        .producer('q')
        .sendBatch([Order({ id }, { unique }), Order({ id }, { unique })], { transaction });
      expect(results.map(({ status }) => status)).toEqual(['stored', 'existing']);
      if (fails) throw new Error('undo');
    });
  await expect(place(1, true)).rejects.toThrow('undo');
  await place(2, false);
  expect(await ids()).toEqual([2]);
  expect((await client.queue('q').peek()).map(({ body }) => body)).toEqual([{ id: 2, note }, { id: 2 }]);
});

test.each(Object.keys(recipes))('with %s, a send in a failed transaction is refused', async (name) => {
  const { client } = await setUp();
  const sending = recipes[name](appPool({ connectionString: url }), async (transaction) => {
    await transaction.query('select 1 / 0').catch(() => {});
    await client.producer('q').send(Order({ id: 1 }), { transaction });
  });
  await expect(sending).rejects.toMatchObject({ fate: 'refused' });
});

test('a rollback to a savepoint takes back only the sends after it', async () => {
  const { client, app } = await setUp();
  const send = (id) => client.producer('q').send(Order({ id }), { transaction: app, group: 'g' });
  await app.query('begin; savepoint a');
  await send(1);
  await app.query('savepoint b');
  await send(2);
  await app.query('rollback to b');
  await send(3);
  await app.query('commit');
  expect((await client.queue('q').peek()).map(({ body }) => body.id)).toEqual([1, 3]);
});

test.each([
  ['breaks a deferred constraint', (table) => [`insert into ${table} values (1), (1)`], /duplicate key/],
  ['swallows a failed query', (table) => [`insert into ${table} values (1)`, 'select 1 / 0'], /cannot commit/],
  ['rolls back by itself', (table) => [`insert into ${table} values (1)`, 'rollback'], /must not commit or roll back/],
  ['commits by itself', (table) => ['begin', `insert into ${table} values (1)`, 'commit'], /must not commit/],
  ['commits and begins again', (table) => [`insert into ${table} values (1)`, 'commit and chain'], /must not commit/],
  ['rolls back and begins again', (table) => [`insert into ${table} values (1)`, 'rollback; begin'], /must not commit/],
  ['writes after a rollback', (table) => ['rollback', `insert into ${table} values (1)`], /must not commit/],
  ['writes after a refused commit', (table) => ['commit', `insert into ${table} values (1)`], /must not commit/],
  ['changes the isolation level', () => ['set transaction isolation level serializable'], /cannot commit/],
  [
    'loses its connection',
    (table) => [`insert into ${table} values (1)`, 'select pg_terminate_backend(pg_backend_pid())', 'select 1'],
    /connection was lost/,
  ],
])('a transactional handler that %s fails its attempt and writes nothing', async (_, statements, message) => {
  const { client, table, ids } = await setUp();
  await client.producer('q').send(Order({ id: 1 }));
  const handler = Order.transactionalHandler(async (_, { transaction }) => {
    for (const text of statements(table)) await transaction.query(text).catch(() => {});
  });
  const failure = new Promise((resolve) => client.on('dead', ({ failure }) => resolve(failure)));
  await client.consume('q', [handler], { maxAttempts: 1 });
  expect((await failure).error.message).toMatch(message);
  expect(await ids()).toEqual([]);
});

test("Drizzle runs inside a handler's transaction, and queries that were not awaited commit too", async () => {
  const { client, table, ids } = await setUp();
  await client.producer('q').send(Order({ id: 1 }));
  const handler = Order.transactionalHandler(async ({ body }, { transaction }) => {
    await drizzle({ client: transaction }).execute(sql`insert into ${sql.raw(table)} values (${body.id})`);
    void transaction.query(`insert into ${table} values (2)`);
  });
  await client.consume('q', [handler]);
  await until(async () => expect(await ids()).toEqual([1, 2]));
});
