import type { ClaimedRecord, NewRecord, Outcome } from '@ackord/core';
import { expect, test } from 'vitest';
import {
  batch,
  eventually,
  HOUR,
  inspector,
  open,
  privateRedis,
  queueOf,
  record,
} from '../../packages/adapter-redis/test/support.ts';

const MILLION = 1_000_000;
const OPTIONS = { timeout: 300_000 };
const BODY = 'x'.repeat(200);

/** A queue on a server that logs every command of 1 ms or more. The log has wall time, so run it on a calm machine. */
async function setUp() {
  const logging = '--slowlog-log-slower-than 1000 --slowlog-max-len 20000 --auto-aof-rewrite-percentage 0 --save';
  const { url } = await privateRedis(...logging.split(' '), '');
  const [queue, admin] = [queueOf(await open(url)), inspector(url)];
  return {
    queue,
    async fill(count: number, fields: (index: number) => Partial<NewRecord>) {
      const samples: NewRecord[] = [];
      for (let start = 0; start < count; start += 1000) {
        const records = batch(1000, (index) => ({ body: BODY, ...fields(start + index) }));
        samples.push(records[500]);
        await queue.send(records);
      }
      return samples;
    },
    async expectQuickScripts(title: string) {
      const log = (await admin.call('SLOWLOG', 'GET', -1)) as [number, number, number, string[]][];
      const longest = Math.max(0, ...log.map(([, , microseconds]) => microseconds / 1000));
      console.log(`${title}: the longest script took ${longest.toFixed(1)} ms`);
      expect(longest).toBeLessThan(100);
    },
  };
}

test('a million plain records are searched, held, lapsed and purged', OPTIONS, async () => {
  const { queue, fill, expectQuickScripts } = await setUp();
  const samples = await fill(MILLION, () => ({}));
  for (const { id } of samples.slice(0, 100)) expect(await queue.lookup.cancel('jobs', id)).toBe(true);
  expect(await queue.lookup.get('jobs', samples[900].id)).toMatchObject({ state: 'ready' });

  // The worst for a lapse: every run has been cut to pieces.
  const held: ClaimedRecord[][] = [];
  while (held.length < 20) held.push([...(await queue.claim())]);
  await queue.settle(
    'release',
    held.flat().filter((_, index) => index % 2 === 0),
  );
  const left = held.flat().filter((_, index) => index % 2 === 1);
  await queue.adapter.renew(
    'jobs',
    left.map(({ receipt }) => receipt),
    1,
  );
  await eventually(queue.stats).toMatchObject({ ready: MILLION - 100, active: 0 });
  expect(await queue.adapter.purge('jobs')).toBe(MILLION - 100);
  await expectQuickScripts('A million plain');
});

test('a million delayed records fall due at once, and are purged past many holders', OPTIONS, async () => {
  const { queue, fill, expectQuickScripts } = await setUp();
  const at = Date.now() + 45_000;
  await fill(MILLION, () => ({ at }));
  expect(await queue.stats()).toEqual({ ready: 0, delayed: MILLION, active: 0 });
  await eventually(queue.stats, 60_000).toMatchObject({ ready: MILLION });

  const held: ClaimedRecord[] = [];
  while (held.length < 10_000) held.push(...(await queue.claim()));
  const page = await queue.lookup.list('jobs', { state: 'ready', max: 1000, maxBytes: 2 ** 23 });
  expect(page.records).toHaveLength(1000);
  expect(await queue.adapter.purge('jobs')).toBe(MILLION - held.length);
  const putBacks = held.map(
    (one): Outcome => ({ kind: 'putBack', receipt: one.receipt, record: { ...one, delay: HOUR } }),
  );
  expect(await queue.adapter.settle('jobs', putBacks)).toBeUndefined();
  await expectQuickScripts('A million due at once');
});

test('one giant group falls due at once, and a later message of another group follows it in', OPTIONS, async () => {
  const { queue, fill, expectQuickScripts } = await setUp();
  const at = Date.now() + 45_000;
  await fill(MILLION, () => ({ at, group: 'giant' }));
  await eventually(queue.stats, 60_000).toMatchObject({ ready: MILLION });
  await queue.send([record('small', { group: 'small' })]);
  expect(await queue.claim()).toHaveLength(1);
  await eventually(queue.claim, 120_000).toMatchObject([{ body: 'small' }]);
  expect(await queue.stats()).toMatchObject({ ready: MILLION - 1, active: 2 });
  expect(await queue.adapter.purge('jobs')).toBe(MILLION - 1);
  await expectQuickScripts('A giant group');
});

test('messages at the size limit are sent, claimed and put back', OPTIONS, async () => {
  const { queue, expectQuickScripts } = await setUp();
  for (const letter of 'abc') await queue.send([record(letter.repeat(16 * 2 ** 20))]);
  const [held] = await queue.claim();
  await queue.adapter.settle('jobs', [{ kind: 'putBack', receipt: held.receipt, record: held }]);
  expect((await queue.drain()).map(({ body }) => body[0])).toEqual(['b', 'c', 'a']);
  await expectQuickScripts('16 MiB messages');
});
