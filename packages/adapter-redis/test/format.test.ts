import { readFileSync } from 'node:fs';
import { FormatError } from '@ackord/core';
import { expect, inject, test } from 'vitest';
import { batch, bodies, contextOf, HOUR, inspector, open, queueOf, record } from './support.ts';

async function setUp() {
  const { namespace } = contextOf();
  const queue = queueOf(await open(inject('redisUrl'), { namespace }));
  const prefix = `ackord:${namespace}:`;
  return { queue, admin: inspector(inject('redisUrl')), prefix, data: `${prefix}{jobs}:data` };
}

/** Rewrites the stored value that contains `marker`, or deletes it. */
async function damage({ admin, data }, marker: string, change: (text: string) => string | undefined) {
  const [field, value] = Object.entries<Buffer>(await admin.hgetallBuffer(data)).find(([, value]) =>
    value.includes(marker),
  );
  const changed = change(value.toString('latin1'));
  await (changed === undefined ? admin.hdel(data, field) : admin.hset(data, field, Buffer.from(changed, 'latin1')));
}

test('a queue that was stored in format 1 is read', async () => {
  const { queue, admin, prefix } = await setUp();
  const commands = JSON.parse(readFileSync(new URL('fixtures/format-1.json', import.meta.url), 'utf8'));
  for (const [name, key, ...values] of commands) {
    await admin.call(name, prefix + key, ...values.map((value) => (value.hex ? Buffer.from(value.hex, 'hex') : value)));
  }
  expect(await queue.stats()).toMatchObject({ ready: 7, delayed: 1, active: 0 });
  expect(await queue.lookup.get('jobs', '01a2b3c4-d5e6-7000-8000-000000000003')).toMatchObject({ body: 'third ✓' });
  expect(await queue.send([record('twin', { unique: { key: 'report', onDuplicate: 'keep' } })])).toMatchObject([
    { status: 'existing' },
  ]);
  expect((await queue.drain({ includeDelayed: true })).map(({ body, lapses }) => `${body} ${lapses}`)).toEqual([
    'urgent 0',
    'second 1',
    'third ✓ 0',
    'fourth 0',
    'head 0',
    'keyed 0',
    'later 0',
    'behind 0',
  ]);
  const table = { name: 'paused', queue: 'jobs' };
  expect(await queue.registry.list(table)).toEqual(new Map([['by', 'operator']]));
  expect(await queue.registry.swap(table, [{ key: 'by', expected: 'operator', value: undefined }])).toEqual([true]);
});

test('a newer format is refused by name, and left as it is', async () => {
  const { queue, admin, prefix, data } = await setUp();
  await admin.hset(data, 'state', '2 of another shape');
  await admin.hset(`${prefix}table:{topics}`, 'k', '2 value');
  const calls = [
    () => queue.send([record('a')]),
    () => queue.send([record('a', { delay: HOUR })]),
    () => queue.claim(),
    () => queue.stats(),
    () => queue.adapter.purge('jobs'),
    () => queue.registry.read({ name: 'topics' }, ['k']),
  ];
  for (const call of calls) {
    await expect(call()).rejects.toThrow(FormatError);
    await expect(call()).rejects.toThrow(/format version 2, and this release reads version 1/);
  }
  expect(await admin.hgetall(data)).toEqual({ state: '2 of another shape' });
  expect(await admin.del(await admin.keys(`${prefix}*`))).toBe(2);
});

test.each(['garbage', 'two\nlines \x1e', '\xff\xfe\0', ''])(
  '%j in a run is unreadable, and harms no neighbour',
  async (garbage) => {
    const store = await setUp();
    const { queue } = store;
    const sent = batch(3, (index) => ({ body: ['before é', 'victim', 'after é'][index] }));
    await queue.send(sent);
    await damage(store, 'victim', (text) => text.replace(`${sent[1].id}[1]\tvictim`, garbage));
    const expected = [sent[0], { envelope: '', body: Buffer.from(garbage, 'latin1').toString('base64') }, sent[2]];

    const page = await queue.lookup.list('jobs', { state: 'ready', max: 10, maxBytes: 1000 });
    expect(page.records).toMatchObject(expected);
    const held = await queue.claim();
    expect(held).toMatchObject(expected);
    await queue.settle('release', held);
    expect(await queue.drain({ max: 1 })).toMatchObject(expected);
  },
);

test('a record whose value is missing is unreadable under its own id', async () => {
  const store = await setUp();
  const sent = ['before', 'victim', 'after'].map((body) => record(body));
  for (const one of sent) await store.queue.send([one]);
  await damage(store, 'victim', () => undefined);
  const drained = await store.queue.drain();
  expect(bodies(drained)).toEqual(['before', '', 'after']);
  expect(drained[1]).toMatchObject({ id: sent[1].id, envelope: '' });
});

test('a queue whose data key is gone says so until it is purged', async () => {
  const { queue, admin, data } = await setUp();
  await queue.send([record('held'), record('ready'), record('delayed', { delay: HOUR, group: 'g', holdsPlace: true })]);
  await queue.claim({ max: 1, lease: 1 });
  await admin.del(data);
  await expect(queue.claim()).rejects.toThrow(/deleted or evicted/);
  await expect(queue.send([record('new')])).rejects.toThrow(FormatError);
  await queue.adapter.purge('jobs');
  await queue.send([record('new', { group: 'g' }), record('newer')]);
  expect(bodies([...(await queue.claim({ max: 1 })), ...(await queue.claim())])).toEqual(['new', 'newer']);
  await admin.del(await admin.keys(data.replace(/data$/, '*')));
});
