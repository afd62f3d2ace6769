import { readFileSync } from 'node:fs';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { memory } from '@ackord/adapter-memory';
import { manualClock, newId, RefusedError, splitRecord, UnavailableError, untyped } from '@ackord/core';
import { expect, test, vi } from 'vitest';
import { all, gate, next, open } from './support.ts';

const ALIBIS = 'ackord.alibis';
const START = Date.parse('2027-01-01T00:00:00Z');
const ID = '01a2c6a4-5000-7000-8000-000000000001';
const SUBJECT = `q ${ID} ${START}`;

const claim = (adapter, queue = 'q') => adapter.claim(queue, { claimId: newId(0), max: 1, maxBytes: 1e6, lease: 1000 });
const store = (adapter, queue, records) => adapter.send(queue, records, { sender: newId(0), sequence: 1 });
const recordOf = (alibis, version = 1) => ({
  id: newId(0),
  envelope: `[1,"ackord/alibis",${START}]`,
  body: JSON.stringify([version, alibis]),
});
const storedAlibis = async (client) => (await client.queue(ALIBIS).peek({ limit: 100 })).flatMap(({ body }) => body[1]);

/** A client whose queue `q` has one message that has lapsed that many times. */
async function openLapsed(lapses, records = [], wrap = (_adapter) => ({})) {
  const clock = manualClock(START);
  let adapter;
  const opened = await open({ clock }, (inner) => {
    adapter = inner;
    return wrap(inner);
  });
  await store(adapter, 'q', [{ id: ID, envelope: `[1,null,${START}]`, body: '1', at: START }]);
  if (records.length > 0) await store(adapter, ALIBIS, records);
  for (let count = 0; count < lapses; count++) {
    await claim(adapter);
    clock.advanceTo(clock.now() + 1001);
  }
  return { ...opened, adapter, clock };
}

async function fateOf(client, clock) {
  const fate = Promise.race(['acked', 'dead'].map((event) => next(client, event).then(() => event)));
  let isKnown = false;
  void fate.then(() => (isKnown = true));
  await client.consume('q', () => {});
  // A verdict of poison waits for the last holder.
  for (; !isKnown; await setImmediate()) clock.advanceTo(clock.now() + 50);
  return fate;
}

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const losingAll = () => ({ settle: async (_, outcomes) => outcomes.map(() => 'lost') });

test.each([
  [6, 'acked'],
  [7, 'dead'],
])('alibis of version 1 open whole: with two lapses excused, %i end in %s', async (lapses, fate) => {
  const text = readFileSync(new URL('fixtures/alibis-v1.txt', import.meta.url), 'utf8');
  const { client, clock, lines } = await openLapsed(lapses, [splitRecord(text.trimEnd())]);
  expect([await fateOf(client, clock), lines]).toEqual([fate, []]);
});

test('alibis of a newer version are refused by name, and kept', async () => {
  const { client, clock } = await openLapsed(5, [recordOf([[START, SUBJECT, 4, 'lived']], 2)]);
  const reported = next(client, 'error');
  expect(await fateOf(client, clock)).toBe('dead');
  expect(await reported).toMatchObject([{ code: 'FORMAT', message: expect.stringContaining('version 2') }]);
  expect(await client.queue(ALIBIS).stats()).toMatchObject({ ready: 1 });
});

test('an alibi of another queue, message or due time excuses nothing', async () => {
  const others = [`r ${ID} ${START}`, `q ${newId(0)} ${START}`, `q ${ID} ${START - 1}`];
  const { client, clock } = await openLapsed(5, [recordOf(others.map((subject) => [START, subject, 4, 'lived']))]);
  expect(await fateOf(client, clock)).toBe('dead');
});

test.each([
  [19, 'acked'],
  [20, 'dead'],
])('%i lapses that all have alibis end in %s', async (lapses, fate) => {
  const alibis = Array.from({ length: lapses }, (_, lapse) => [START, SUBJECT, lapse, 'lived']);
  const { client, clock } = await openLapsed(lapses, [recordOf(alibis)]);
  expect(await fateOf(client, clock)).toBe(fate);
});

test('at 20 lapses the burial waits for no alibi', async () => {
  const { client } = await openLapsed(20);
  const died = next(client, 'dead');
  await client.consume('q', () => {});
  expect(await died).toMatchObject([{ failure: { reason: 'poison' } }]);
});

test('if the alibis cannot be read, that is reported and the message runs', async () => {
  const { client, clock, lines } = await openLapsed(5, [], (adapter) => ({
    claim: (queue, request) =>
      queue === ALIBIS ? Promise.reject(new RefusedError('No access')) : adapter.claim(queue, request),
  }));
  expect([await fateOf(client, clock), lines]).toEqual(['acked', [expect.stringContaining('No access')]]);
});

test('merging keeps the newest 5,000 alibis, and what it cannot read', async () => {
  const old = Array.from({ length: 15 }, (_, record) =>
    recordOf(Array.from({ length: 400 }, (_, index) => [record * 400 + index, 'other', 0, 'lived'])),
  );
  const { client } = await openLapsed(2, [...old, recordOf([], 2)], (adapter) => ({
    settle: (queue, outcomes) => (queue === ALIBIS ? adapter : losingAll()).settle(queue, outcomes),
  }));
  await client.consume('q', () => {});
  await vi.waitFor(async () => expect(await client.queue(ALIBIS).stats()).toMatchObject({ ready: 2, active: 0 }));
  const kept = await storedAlibis(client);
  expect([kept.length, kept[0][0], kept.at(-1).slice(1)]).toEqual([5000, 1001, [SUBJECT, 2, 'lived']]);
});

test('a fault leaves an alibi for a slow handler, and none for the quick ones beside it', async () => {
  const { client, clock } = await openLapsed(0, [], losingAll);
  await client.producer('q').sendBatch([untyped(2), untyped(3)]);
  const [slow, quickLost] = [gate(), next(client, 'leaseLost', 2)];
  await client.consume('q', ({ id }) => id === ID && slow.opened);
  await quickLost;
  clock.advanceTo(START + 100);
  slow.open();
  await vi.waitFor(async () => expect(await storedAlibis(client)).toEqual([[START + 100, SUBJECT, 0, 'lived']]));
});

test('poison whose burial is interrupted gets no alibi from that', async () => {
  let renewals = 0;
  const { client, clock } = await openLapsed(5, [], (adapter) => ({
    async renew(queue, receipts, lease) {
      if (++renewals > 1) return adapter.renew(queue, receipts, lease);
      await adapter.settle(queue, [{ kind: 'release', receipt: receipts[0] }]);
      return ['lost'];
    },
  }));
  expect([await fateOf(client, clock), renewals, await storedAlibis(client)]).toEqual(['dead', 2, []]);
});

test('closing does not wait for an alibi that the store cannot take', async () => {
  const tried = gate();
  const { client, lines } = await openLapsed(2, [], () => ({
    ...losingAll(),
    send() {
      tried.open();
      throw new UnavailableError('It is down');
    },
  }));
  await client.consume('q', () => {});
  await tried.opened;
  await client.close();
  expect(lines.filter((line) => line.includes(ALIBIS))).toEqual([]);
});

test("alibis stay on their queue's backend", async () => {
  const own = memory();
  const adapter = async (context) => Object.assign(await own(context), losingAll());
  const clock = manualClock(START);
  const [{ client }, { client: reader }] = [
    await open({ clock, backends: { q: adapter } }),
    await open({ clock, store: own }),
  ];
  await client.producer('q').send(untyped(1));
  await client.consume('q', () => clock.advanceTo(START + 100));
  await vi.waitFor(async () => expect(await storedAlibis(reader)).toHaveLength(1));
  expect(await storedAlibis(client)).toEqual([]);
});

test('a suspect whose queue is paused while it waits does not start', async () => {
  const { client } = await openLapsed(2);
  const [other, started, handler] = [gate(), next(client, 'started'), vi.fn()];
  await client.producer('other').send(untyped(1));
  await client.consume('other', () => other.opened);
  await started;
  await client.consume('q', handler);
  await vi.waitFor(async () => expect(await storedAlibis(client)).toHaveLength(1));
  await client.queue('q').pause();
  other.open();
  await vi.waitFor(async () => expect(await client.queue('q').stats()).toMatchObject({ ready: 1, active: 0 }));
  expect(handler).not.toHaveBeenCalled();
});

test('a handler that blocks the event loop past its lease is poison after five runs, though its process lives', async () => {
  let adapter;
  const { client } = await open({}, (inner) => {
    adapter = inner;
    return {};
  });
  await client.producer('q').send(untyped(1));
  const died = next(client, 'dead');
  const handler = vi.fn(async () => {
    block(250);
    // As another consumer would, this takes the lapsed message back.
    const { records } = await claim(adapter);
    await adapter.settle('q', [{ kind: 'release', receipt: records[0].receipt }]);
  });
  await client.consume('q', handler, { lease: 200 });
  await died;
  expect(handler).toHaveBeenCalledTimes(5);
  expect(await all(client.queue('q').dead.list())).toMatchObject([{ failure: { reason: 'poison' } }]);
});

test('a process that is busy but never blocked gives an alibi, however long the outcome stays unconfirmed', async () => {
  const answer = gate();
  let claims = 0;
  const { client } = await open({}, (adapter) => ({
    claim: (queue, request) => adapter.claim(++claims === 1 ? queue : 'empty', request),
    settle: (queue, outcomes) => (queue === 'q' ? answer.opened.then(() => ['lost']) : adapter.settle(queue, outcomes)),
    renew: () => Promise.reject(new UnavailableError('It is down')),
  }));
  await client.producer('q').send(untyped(1));
  const started = next(client, 'started');
  await client.consume('q', () => setTimeout(110), { lease: 1000, concurrency: 1 });
  await started;
  for (const end = Date.now() + 2000; Date.now() < end; await setImmediate()) block(5);
  answer.open();
  await vi.waitFor(async () => expect((await storedAlibis(client))[0].slice(2)).toEqual([0, 'lived']));
});
