import { memory } from '@ackord/adapter-memory';
import {
  connect,
  defineMessage,
  manualClock,
  PermanentError,
  registerAdapter,
  UnavailableError,
  untyped,
} from '@ackord/core';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { all, gate, next, open } from './support.ts';

const Job = defineMessage('job');

test('a registered scheme opens its adapter with the URL and the namespace', async () => {
  let seen;
  registerAdapter('mine', (context) => {
    seen = context;
    return memory()({ ...context, url: undefined });
  });
  await (await connect('mine://a?namespace=b')).close();
  expect(seen).toMatchObject({ url: 'mine://a', namespace: 'b', migrate: true });
});

test('a queue with a backend of its own keeps its dead letters there, and is reached by context.send', async () => {
  const other = memory();
  const { client } = await open({ backends: { far: other } });
  const died = next(client, 'dead');
  await client.consume(['near', 'far'], ({ queue }, { send }) => {
    if (queue === 'far') throw new PermanentError('no');
    send('far', Job(2));
  });
  await client.producer('near').send(Job(1));
  await died;
  const far = await open({ store: other });
  expect(await all(far.client.queue('far').dead.list())).toMatchObject([{ body: 2 }]);
  expect(await far.client.queues()).toEqual(['far']);
  expect(await client.queues()).toContain('far');
});

test('sends keep their call order behind an asynchronous schema, and an invalid one fails alone', async () => {
  const { client } = await open();
  const slow = gate();
  const Checked = defineMessage(
    'checked',
    z.number().refine(async (value) => {
      await slow.opened;
      return value > 0;
    }),
  );
  const producer = client.producer('q');
  const sends = [Checked(1), Job(2), Checked(-3), Job(4)].map((message) => producer.send(message));
  slow.open();
  expect((await Promise.allSettled(sends)).map(({ reason }) => reason?.code)).toEqual([
    undefined,
    undefined,
    'INVALID_MESSAGE',
    undefined,
  ]);
  expect((await client.queue('q').peek()).map(({ body }) => body)).toEqual([1, 2, 4]);
});

test("a subtype must pass its parent's schema, and keeps the fields that it adds", async () => {
  const { client } = await open();
  const Welcome = defineMessage('email', z.object({ to: z.string() })).extend('welcome');
  await expect(client.producer('q').send(Welcome({ plan: 'pro' }))).rejects.toThrow('body.to');
  await client.producer('q').send(Welcome({ to: 'a', plan: 'pro' }));
  const acked = next(client, 'acked');
  await client.consume('q', [Welcome.handler(() => {})]);
  expect((await acked)[0].message.body).toEqual({ to: 'a', plan: 'pro' });
});

test('send middleware adds headers, outermost first, to single sends and batches', async () => {
  const stamp =
    (mark) =>
    ({ headers }, next) =>
      next({ path: (headers.path ?? '') + mark });
  const { client } = await open({ sendMiddleware: [stamp('a'), stamp('b')] });
  await client.producer('q').send(Job(1, { headers: { path: '>', own: 'x' } }));
  await client.producer('q').sendBatch([Job(2)]);
  expect((await client.queue('q').peek()).map(({ headers }) => headers)).toEqual([
    { path: '>ab', own: 'x' },
    { path: 'ab' },
  ]);
});

test('middleware that does not await next still cannot acknowledge a handler that fails', async () => {
  const { client } = await open();
  const retried = next(client, 'retried');
  const fail = async () => {
    await new Promise(setImmediate);
    throw new Error('late');
  };
  const failAtOnce = () => Promise.reject(new Error('early'));
  const careless = (_message, _context, next) => void next();
  await client.consume('q', fail, { middleware: [careless], backoff: '1h' });
  await client.producer('q').send(Job(1));
  expect((await retried)[0].error.message).toBe('late');

  const again = next(client, 'retried');
  const dawdling = async (_message, _context, next) => {
    next();
    await new Promise(setImmediate);
  };
  await client.consume('r', failAtOnce, { middleware: [dawdling] });
  await client.producer('r').send(Job(1));
  expect((await again)[0].error.message).toBe('early');
});

test('middleware may swallow a failure on purpose', async () => {
  const { client } = await open();
  const acked = next(client, 'acked');
  const forgiving = async (_message, _context, next) => {
    try {
      await next();
    } catch {}
  };
  await client.consume('q', () => Promise.reject(new Error('no')), { middleware: [forgiving] });
  await client.producer('q').send(Job(1));
  expect(await acked).toHaveLength(1);
});

test('sends past 256 MiB of unconfirmed ones are refused, and taken again once the store catches up', async () => {
  const slow = gate();
  const { client } = await open({}, () => ({ send: () => slow.opened }));
  const producer = client.producer('q');
  const big = untyped('x'.repeat(15 * 2 ** 20));
  const sends = Array.from({ length: 18 }, () => producer.send(big));
  await expect(producer.send(big)).rejects.toThrow(/limit of 256 MiB/);
  slow.open();
  await Promise.all(sends);
  expect(await producer.send(big)).toMatchObject({ status: 'stored' });
});

test('a consumer stops claiming while the store owes it 10,000 acknowledgements', async () => {
  const slow = gate();
  const { client } = await open({}, (inner) => ({
    settle: (...args) => slow.opened.then(() => inner.settle(...args)),
  }));
  await client.producer('q').sendBatch(Array.from({ length: 30_000 }, (_, index) => Job(index)));
  const acked = next(client, 'acked', 30_000);
  const started = next(client, 'started', 10_000);
  await client.consume('q', () => {});
  await started;
  for (let turn = 0; turn < 200; turn++) await new Promise(setImmediate);
  expect((await client.queue('q').stats()).active).toBeLessThanOrEqual(16_100);
  slow.open();
  await acked;
});

test('unheard failures are logged on one line each, without flooding, and a listener that throws is reported', async () => {
  const { client, lines } = await open();
  client.on('started', () => Promise.reject(new Error('listener')));
  client.on('retried', () => {}, { passive: true });
  const started = next(client, 'started', 500);
  await client.consume('q', () => Promise.reject(new Error('bad\nline redis://:secret@host')), { backoff: '1h' });
  await client.producer('q').sendBatch(Array.from({ length: 500 }, () => Job(1)));
  await started;
  await client.close();
  expect(lines).toHaveLength(51);
  expect(lines).toContain('ackord: listener');
  expect(lines.at(-2)).toMatch(/failed attempt 1.*: bad line redis:\/\/:\*\*\*@host$/);
  expect(lines.at(-1)).toMatch(/950 more failures/);
});

test('a queue with an errorQueue lists, redrives and purges only its own letters', async () => {
  const { client } = await open();
  const died = next(client, 'dead', 4);
  const reject = () => Promise.reject(new PermanentError('no'));
  const consumer = await client.consume(['a', 'b'], reject, { errorQueue: 'errors' });
  for (const queue of ['a', 'b']) await client.producer(queue).sendBatch([Job(`${queue}1`), Job(`${queue}2`)]);
  await died;
  await consumer.stop();
  const { dead } = client.queue('b', { errorQueue: 'errors' });
  expect((await all(dead.list())).map(({ body }) => body)).toEqual(['b1', 'b2']);
  expect([await dead.redrive({ limit: 1 }), await dead.purge()]).toEqual([1, 1]);
  expect((await client.queue('b').peek()).map(({ body }) => body)).toEqual(['b1']);
  expect((await client.queue('errors').peek()).map(({ body }) => body)).toEqual(['a1', 'a2']);
});

test('pages with a predicate cover a queue exactly once, whatever their size', async () => {
  const { client } = await open();
  await client.producer('q').sendBatch(Array.from({ length: 1300 }, (_, n) => Job(n, n < 1200 ? {} : { delay: '1h' })));
  const seen = [];
  let cursor;
  do {
    const page = await client.queue('q').list({ where: ({ body }) => body % 3 === 0, limit: 70, cursor });
    seen.push(...page.messages.map(({ body }) => body));
    ({ cursor } = page);
  } while (cursor);
  expect(seen).toEqual(Array.from({ length: 434 }, (_, n) => n * 3));
});

test('a send that its middleware holds up keeps its place and its body, and one that it refuses holds up nothing', async () => {
  const slow = gate();
  const choosy = async ({ type }, next) => {
    if (type === 'job') return next();
    await slow.opened;
    if (type === 'banned') throw new Error('banned');
    return next({ late: 'yes' });
  };
  const { client } = await open({ sendMiddleware: [choosy] });
  const body = [1];
  const messages = [untyped(body), defineMessage('banned')(2), Job(3)];
  const sends = messages.map((message) => client.producer('q').send(message));
  body.push('changed');
  slow.open();
  expect((await Promise.allSettled(sends)).map(({ reason }) => reason?.message)).toEqual([
    undefined,
    'banned',
    undefined,
  ]);
  expect(await client.queue('q').peek()).toMatchObject([{ body: [1], headers: { late: 'yes' } }, { body: 3 }]);
});

test('publish names a bad option, and is not affected by later changes to good ones', async () => {
  const { client } = await open({ routes: { [Job.type]: ['q'] } });
  await expect(client.publish(Job(1), { group: () => 'g' })).rejects.toThrow('group must be a non-empty string');
  const options = { at: new Date(1000), headers: { a: '1' }, unique: { key: 'k', onDuplicate: 'keep' } };
  const published = client.publish(Job(1), options);
  options.at.setTime(2000);
  options.headers.a = '2';
  options.unique.key = 'other';
  await published;
  expect(await client.queue('q').peek()).toMatchObject([{ dueAt: new Date(1000), headers: { a: '1' } }]);
  expect((await client.producer('q').send(Job(2), { unique: { key: 'k', onDuplicate: 'keep' } })).status).toBe(
    'existing',
  );
});

test('publishes that queue up behind an unreachable store all fail within 30 s', async () => {
  const clock = manualClock(0);
  const list = () => Promise.reject(new UnavailableError('down'));
  const { client } = await open({ clock }, () => ({ capabilities: { registry: { list } } }));
  const waits = [];
  const publish = (askedAt) =>
    client.publish(Job(1)).catch(({ code }) => waits.push([code, clock.now() - askedAt < 30_000]));
  for (let time = 0; time < 60_000; time += 250) {
    if (time <= 1000) publish(time);
    await new Promise(setImmediate);
    clock.advanceTo(time + 250);
  }
  expect(waits).toEqual(Array(5).fill(['UNAVAILABLE', true]));
});

test('claims still grow with quick handlers when the store takes 200 ms to answer each', async () => {
  const clock = manualClock(0);
  const { client } = await open({ clock }, (inner) => ({
    async claim(...args) {
      for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate);
      clock.advanceTo(clock.now() + 200);
      return inner.claim(...args);
    },
  }));
  await client.producer('q').sendBatch(Array.from({ length: 5000 }, (_, n) => Job(n)));
  const claims = [];
  client.on('polled', ({ count }) => count > 0 && claims.push(count));
  const acked = next(client, 'acked', 5000);
  await client.consume('q', () => {});
  await acked;
  expect(claims.length).toBeLessThan(20);
});

test('a busy queue keeps its sender after thousands of others were used once', async () => {
  const senders = [];
  const { client } = await open({}, () => ({
    async send(queue, _records, { sender }) {
      if (queue === 'hot') senders.push(sender);
    },
  }));
  await Promise.all(Array.from({ length: 2500 }, (_, n) => client.producer(`once-${n}`).send(Job(n))));
  for (let n = 0; n < 3; n++) {
    await client.producer('hot').send(Job(n));
    await new Promise(setImmediate);
  }
  expect(senders).toEqual(Array(3).fill(senders[0]));
});
