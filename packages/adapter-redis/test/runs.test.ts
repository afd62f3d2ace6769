import { memory } from '@ackord/adapter-memory';
import type { ClaimedRecord, MessageState, Outcome } from '@ackord/core';
import fc from 'fast-check';
import { expect, inject, test } from 'vitest';
import { batch, bodies, contextOf, eventually, HOUR, inspector, open, queueOf, record } from './support.ts';

type Queue = ReturnType<typeof queueOf>;

async function* pages({ lookup }: Queue, state: MessageState, max: number) {
  let cursor: string | undefined;
  do {
    const page = await lookup.list('jobs', { state, max, maxBytes: 2 ** 23, cursor });
    yield page.records;
    cursor = page.next;
  } while (cursor);
}

async function listed(queue: Queue, state: MessageState, max = 29): Promise<string[]> {
  const all: string[] = [];
  for await (const page of pages(queue, state, max)) all.push(...bodies(page));
  return state === 'active' ? all.sort() : all;
}

/** The keys of a namespace that would stay for ever. */
async function lastingKeys(namespace: string): Promise<string[]> {
  const admin = inspector(inject('redisUrl'));
  const keys = await admin.keys(`ackord:${namespace}:*`);
  const lives = await Promise.all(keys.map((key) => admin.pttl(key)));
  return keys.filter((_, index) => lives[index] === -1);
}

const pick = fc.nat(999);
const steps = fc.array(
  fc.oneof(
    fc.record({ send: fc.integer({ min: 1, max: 80 }), priorities: fc.constantFrom([0], [0, 0, 100], [-100, 7]) }),
    fc.record({ claim: fc.integer({ min: 1, max: 70 }) }),
    fc.record({
      settle: fc.array(fc.constantFrom('remove', 'remove', 'release', 'keep', 'putBack'), { minLength: 1 }),
    }),
    fc.record({ lookUp: fc.constantFrom('cancel', 'reschedule', 'get'), pick }),
  ),
  { minLength: 10, maxLength: 30, size: 'max' },
);

/** Plays the steps, and returns all that was seen. */
async function play(queue: Queue, script: typeof steps extends fc.Arbitrary<infer Steps> ? Steps : never) {
  const [seen, ids] = [[] as unknown[], [] as string[]];
  let held: ClaimedRecord[] = [];
  const later = Date.now() + HOUR;
  for (const [time, step] of script.entries()) {
    if ('send' in step) {
      const { priorities } = step;
      const sent = batch(step.send, (at) => ({
        body: `é${ids.length + at}`,
        priority: priorities[at % priorities.length],
      }));
      ids.push(...sent.map(({ id }) => id));
      await queue.send(sent);
    } else if ('claim' in step) {
      held.push(...(await queue.claim({ max: step.claim })));
      seen.push(bodies(held));
    } else if ('settle' in step) {
      const kinds = held.map((_, index) => step.settle[index % step.settle.length]);
      const outcomes = held
        .map((one, index) => ({
          kind: kinds[index],
          receipt: one.receipt,
          record: { ...one, at: later + time * 1000 + index },
        }))
        .filter(({ kind }) => kind !== 'keep');
      if (outcomes.length > 0) seen.push(await queue.adapter.settle('jobs', outcomes as Outcome[]));
      held = held.filter((_, index) => kinds[index] === 'keep');
    } else if (ids.length > 0) {
      const id = ids[step.pick % ids.length];
      if (step.lookUp === 'cancel') seen.push(await queue.lookup.cancel('jobs', id));
      if (step.lookUp === 'reschedule')
        seen.push(await queue.lookup.reschedule('jobs', { id }, { at: later + time * 1000 }));
      const found = await queue.lookup.get('jobs', id);
      seen.push([found?.body, found?.state]);
    }
  }
  for (const state of ['ready', 'delayed', 'active'] as const) seen.push(await listed(queue, state));
  seen.push({ ...(await queue.stats()), oldestReadyMs: 0 }, bodies(await queue.drain({ includeDelayed: true })));
  if (held.length > 0) await queue.settle('remove', held);
  return seen;
}

test('runs that are cut in every way behave as single records do in memory, and leave no key', async () => {
  const { namespace } = contextOf();
  const adapter = await open(inject('redisUrl'), { namespace });
  const property = fc.asyncProperty(steps, async (script) => {
    const reference = await memory()(contextOf());
    expect(await play(queueOf(adapter), script)).toEqual(await play(queueOf(reference), script));
    await reference.close();
  });
  await fc.assert(property, { seed: 7, numRuns: 20, endOnFailure: true });
  expect(await lastingKeys(namespace)).toEqual([]);
});

test('of a run, only the records still held lapse', async () => {
  const queue = queueOf(await open(inject('redisUrl')));
  await queue.send(batch(70));
  const held = await queue.claim();
  const isLeft = (_: unknown, index: number) => index % 5 > 2 || index === 31;
  await queue.settle(
    'remove',
    held.filter((one, index) => !isLeft(one, index)),
  );
  const left = held.filter(isLeft);
  await queue.adapter.renew(
    'jobs',
    left.slice(1).map(({ receipt }) => receipt),
    1,
  );
  await eventually(queue.stats).toMatchObject({ ready: left.length, active: 0 });
  expect((await queue.drain()).map(({ id, lapses }) => [id, lapses])).toEqual(left.map(({ id }) => [id, 1]));
});

test('a record is found among thousands whose ids share a millisecond, or overlap', async () => {
  const queue = queueOf(await open(inject('redisUrl')));
  const sent = batch(3000, (index) => (index % 3 === 0 ? { delay: HOUR } : {}));
  for (const remainder of [0, 1, 2]) await queue.send(sent.filter((_, index) => index % 3 === remainder));
  for (const { id, body } of [sent[0], sent[1], sent[1502], sent[2999]]) {
    expect(await queue.lookup.get('jobs', id)).toMatchObject({ body });
    expect([await queue.lookup.cancel('jobs', id), await queue.lookup.cancel('jobs', id)]).toEqual([true, false]);
  }
  expect(await queue.adapter.purge('jobs')).toBe(2996);
});

test('a parked entry that is admitted between pages is listed once', async () => {
  const queue = queueOf(await open(inject('redisUrl')));
  const sent = batch(40, (index) => ({ group: `g${index % 4}`, priority: index }));
  await queue.send(sent);
  const seen: string[] = [];
  for await (const page of pages(queue, 'ready', 3)) {
    seen.push(...bodies(page));
    for (const { id } of page) await queue.lookup.cancel('jobs', id);
  }
  expect(seen.sort()).toEqual(bodies(sent).sort());
});

test.each([10, 2500])(
  'a purge with %i held keeps those, their groups and their keys, and nothing else',
  async (count) => {
    const { namespace } = contextOf();
    const queue = queueOf(await open(inject('redisUrl'), { namespace }));
    const unique = { key: 'k', onDuplicate: 'replace' } as const;
    await queue.send([record('head', { group: 'g' }), record('keyed', { unique }), ...batch(3000)]);
    const held = await queue.claim({ max: count });
    const kinds = [{ group: 'g' }, { group: 'h' }, { delay: HOUR }, { group: 'h', delay: HOUR }];
    await queue.send([record('waiting', { unique }), ...batch(1500, (index) => kinds[index % 4])]);
    expect(await queue.adapter.purge('jobs')).toBe(3002 - count + 1501);

    await queue.send([record('next', { group: 'g' }), record('again', { unique })]);
    expect(await queue.claim()).toEqual([]);
    expect(await queue.settle('remove', held.slice(0, 2))).toBeUndefined();
    expect(await queue.settle('release', held.slice(2))).toBeUndefined();
    expect(bodies(await queue.drain())).toEqual([...bodies(held.slice(2)), 'next', 'again']);
    expect(await lastingKeys(namespace)).toEqual([]);
  },
);

test('a group keeps its order though more falls due than one call can let in', async () => {
  const queue = queueOf(await open(inject('redisUrl')));
  const at = (await queue.adapter.time?.()) + 1000;
  await queue.send(batch(2500, (index) => ({ at, group: index < 2499 ? 'giant' : 'small' })));
  await eventually(queue.stats).toMatchObject({ delayed: 0 });
  await queue.send([record('after', { group: 'small' })]);
  const [giant] = await queue.claim({ max: 1 });
  expect([giant.body, ...bodies(await queue.drain())]).toEqual(['m0', 'm2499', 'after']);
  await queue.settle('remove', [giant]);
  expect(await queue.adapter.purge('jobs')).toBe(2498);
});

test('a claim whose texts are read after its script returns nothing if its lease has gone by then', async () => {
  const queue = queueOf(await open(inject('redisUrl')));
  await queue.claim();
  await queue.send([record('x'.repeat(2 ** 20))]);
  const [lapsed, held] = await Promise.all([queue.claim({ lease: 0 }), queue.claim()]);
  expect([lapsed.length, held.length, held[0].body.length]).toEqual([0, 1, 2 ** 20]);
  await queue.settle('remove', held);
});

test('a claim says that it drained the queue only if no limit stopped it', async () => {
  const queue = queueOf(await open(inject('redisUrl')));
  await queue.send(batch(1100, () => ({ at: 1 })));
  const answers = [];
  for (const limit of [{ max: 2 }, { maxBytes: 1 }, {}, {}]) {
    const request = { claimId: contextOf().namespace, max: 5000, maxBytes: 2 ** 23, lease: HOUR, ...limit };
    const { records, isDrained } = await queue.adapter.claim('jobs', request);
    answers.push(`${records.length} ${isDrained}`);
    await queue.settle('remove', records);
  }
  expect(answers).toEqual(['2 false', '1 false', '1000 false', '97 true']);
});
