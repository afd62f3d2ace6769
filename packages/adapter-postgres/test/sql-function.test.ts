import { defineMessage, untyped } from '@ackord/core';
import { expect, inject, test } from 'vitest';
import { clientOf, session, spareSchema, until } from './support.ts';

const url = inject('postgresUrl');

async function setUp() {
  const [{ client, namespace }, app] = [await clientOf(url), await session(url)];
  const send = (args, values?) => app.value(`select ackord.send(${args}, namespace => '${namespace}')`, values);
  return { client, namespace, app, send, queue: client.queue('q') };
}

test("a trigger's message reaches a typed handler, and only if its row commits", async () => {
  const schema = spareSchema(url);
  const { client, namespace, app } = await setUp();
  await app.query(`create schema ${schema}; set search_path = ${schema}; create table orders (id int, note text);
    create function announce() returns trigger language plpgsql as $$ begin
      perform ackord.send('q', to_jsonb(new), type => 'order/placed', namespace => '${namespace}');
      return null;
    end $$;
    create trigger announce after insert on orders for each row execute function announce()`);
  const seen = [];
  await client.consume('q', [defineMessage('order').handler((message) => void seen.push(message))], { concurrency: 1 });

  const note = 'tab\t line\n \x1e \x1d "é😀" \\';
  await app.query("begin; insert into orders values (1, 'undone'); rollback");
  await app.query('insert into orders values (2, $1), (3, null)', [note]);
  await until(() => expect(seen).toHaveLength(2));
  expect(seen).toMatchObject([
    { type: 'order/placed', body: { id: 2, note }, attempt: 1 },
    { body: { id: 3, note: null } },
  ]);
  expect(seen[0].id).toMatch(/^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/);
  expect(Number.parseInt(seen[0].id.replace('-', '').slice(0, 12), 16)).toBe(seen[0].sentAt.getTime());
});

test('time, priority and headers mean what they do in the client', async () => {
  const { send, queue } = await setUp();
  const timed = await send(`'q', 'null', at => '2090-01-01Z', headers => '{"trace":"a"}'`);
  const delayed = await send("'q', '[]', delay => '1 hour'");
  await send(`'q', '"low"'`);
  await send(`'q', '"high"', priority => 5`);
  expect(await queue.get(timed)).toMatchObject({
    body: null,
    type: undefined,
    dueAt: new Date('2090-01-01Z'),
    headers: { trace: 'a' },
  });
  const { dueAt, sentAt } = await queue.get(delayed);
  expect(Math.round((dueAt - sentAt) / 60_000)).toBe(60);
  expect((await queue.peek()).slice(0, 2).map(({ body }) => body)).toEqual(['high', 'low']);
});

test('ttl, max_attempts and timeout reach the consumer', async () => {
  const { client, send, queue } = await setUp();
  await send(`'q', '"stale"', ttl => '1 ms', delay => '20 ms'`);
  await send(`'q', '"slow"', timeout => '20 ms', max_attempts => 1`);
  await client.consume('q', (_, { signal }) => new Promise((resolve) => signal.addEventListener('abort', resolve)));
  await until(async () => expect(await queue.stats()).toMatchObject({ dead: 2 }));
  const reasons = {};
  for await (const { body, failure } of queue.dead.list()) reasons[body] = failure.reason;
  expect(reasons).toEqual({ stale: 'expired', slow: 'exhausted' });
});

test.each([
  ['a plain', 'plain:key'],
  ['an odd', 'spaces, é and 😀'],
  ['a long', 'x'.repeat(201)],
])('%s key is the same key as in the client', async (_, key) => {
  const { client, send, queue } = await setUp();
  const { id } = await client.producer('q').send(untyped('old', { unique: { key, onDuplicate: 'keep' } }));
  expect(await send(`'q', '"kept out"', unique_key => $1, on_duplicate => 'keep'`, [key])).toBe(id);
  expect(await send(`'q', '"new"', unique_key => $1, on_duplicate => 'replace'`, [key])).toBe(id);
  expect(await queue.get(id)).toMatchObject({ body: 'new' });
  expect(await queue.purge()).toBe(1);

  await client.producer('q').send(untyped('first', { group: key }));
  await send(`'q', '"second"', group_key => $1`, [key]);
  await send(`'q', '"free"'`);
  const seen = [];
  await client.consume('q', ({ body }) => void seen.push(body), { concurrency: 1 });
  await until(() => expect(seen).toEqual(['first', 'free', 'second']));
});

test('bad arguments are refused by name, and store nothing', async () => {
  const { send, client } = await setUp();
  const nested = (depth) => `'q', '${'['.repeat(depth)}1${']'.repeat(depth)}'`;
  const refusals = {
    "'a/b', '1'": /queue must be/,
    "null, '1'": /queue must be/,
    "'q', null": /body must not be SQL NULL/,
    "'q', '1', type => 'a//b'": /type must be/,
    "'q', '1', delay => '1 s', at => now()": /delay or at/,
    "'q', '1', delay => '-1 s'": /delay must not be negative/,
    "'q', '1', delay => '101 years'": /100 years/,
    "'q', '1', at => 'infinity'": /at must be/,
    "'q', '1', ttl => '0'": /ttl must be positive/,
    "'q', '1', priority => 101": /priority must be/,
    "'q', '1', max_attempts => 0": /max_attempts must be/,
    "'q', '1', headers => jsonb_build_object('a', 1)": /headers must be/,
    "'q', '1', headers => '[]'": /headers must be/,
    "'q', '1', unique_key => 'k'": /go together/,
    "'q', '1', unique_key => 'k', on_duplicate => 'skip'": /on_duplicate must be/,
    "'q', '1', unique_key => 'k', on_duplicate => 'keep', group_key => 'g'": /not both/,
    "'q', '1', group_key => ''": /1 to 1024 characters/,
    "'q', '[[9007199254740993]]'": /would round/,
    "'q', '1e400'": /would round/,
    "'q', to_jsonb(repeat('x', 16777216))": /16 MiB/,
    [nested(101)]: /100 levels/,
  };
  for (const [args, message] of Object.entries(refusals)) expect(await send(args).catch(String), args).toMatch(message);
  expect(await client.queues()).toEqual([]);

  for (const args of [nested(100), "'q', '[9007199254740991, 1e300, 0.1]'"]) await send(args);
  expect(await client.queue('q').stats()).toMatchObject({ ready: 2 });
});
