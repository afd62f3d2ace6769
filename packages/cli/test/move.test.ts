import { defineMessage } from '@ackord/core';
import { expect, test } from 'vitest';
import { fail, start, useBackends } from './support.ts';

const { open } = useBackends();
const Job = defineMessage('job');
const BACKENDS = ['redis', 'postgres', 'kestrel'];
const DIRECTIONS = BACKENDS.flatMap((from) => BACKENDS.filter((to) => to !== from).map((to) => [from, to]));
const boom = () => Promise.reject(new Error('boom'));

test.each(DIRECTIONS)('from %s to %s, messages keep their ids, order, due times and attempts', async (from, to) => {
  const [source, target] = await Promise.all([open(from), open(to)]);
  await fail(source.client, 'q', [Job('dead')], boom);
  await fail(source.client, 'q', [Job('retrying')], boom, { backoff: '1h' });
  const producer = source.client.producer('q');
  const at = new Date(Date.now() + 86_400_000);
  const late = await producer.send(Job('late'), { at });
  const ready = await producer.sendBatch([Job(1), Job(2), Job(3)]);

  expect(await source.json('move', 'q', '--to', target.url)).toEqual({ moved: 5, dead: 1, left: 0 });
  const queue = target.client.queue('q');
  expect(await queue.stats()).toMatchObject({ ready: 3, delayed: 2, dead: 1 });
  expect((await queue.peek()).map(({ id }) => id)).toEqual(ready.map(({ id }) => id));
  // Kestrel cannot list what is delayed, so it is read back through a backend that can.
  const reader = (await open('redis')).client.queue('q');
  await queue.moveTo(reader);
  expect((await reader.list({ state: 'delayed' })).messages).toMatchObject([
    { body: 'retrying', attempt: 2 },
    { id: late.id, dueAt: at },
  ]);
  expect((await reader.dead.list().next()).value).toMatchObject({
    body: 'dead',
    failure: { error: { message: 'boom' } },
  });
});

test('what the target cannot hold is refused before anything moves', async () => {
  const [source, target] = await Promise.all([open('redis'), open('kestrel')]);
  await source.client.producer('q').sendBatch([Job(1), Job(2, { group: 'g' })]);
  expect(await source.run(['move', 'q', '--to', target.url])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"groups"'),
  });
  expect(await source.client.queue('q').stats()).toMatchObject({ ready: 2 });
});

test('a following move that is killed and run again loses nothing, and keeps the order of groups', async () => {
  const [source, target] = await Promise.all([open('redis'), open('postgres')]);
  const count = 3000;
  const follow = start(['move', 'q', '--to', target.url, '--follow'], { url: source.url });
  await source.client.producer('q').sendBatch(Array.from({ length: count }, (_, n) => Job(n, { group: `g${n % 30}` })));
  const seen = new Set();
  const early = [];
  const all = new Promise((resolve) => {
    const note = ({ body }) => {
      follow.child.kill('SIGKILL');
      if (body >= 30 && !seen.has(body - 30)) early.push(body);
      if (seen.add(body).size === count) resolve();
    };
    target.client.consume('q', note, { concurrency: 30 });
  });
  await follow.ended;
  expect(await source.json('move', 'q', '--to', target.url)).toMatchObject({
    moved: expect.toSatisfy((n) => n > 0),
    left: 0,
  });
  await all;
  expect(early).toEqual([]);
});
