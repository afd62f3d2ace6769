import { setImmediate } from 'node:timers/promises';
import { defineMessage, isolated, manualClock, untyped } from '@ackord/core';
import { expect, test } from 'vitest';
import { gate, next, open } from './support.ts';

test('polls of many idle queues on a distant store do not keep the last queue from its turn', async () => {
  const clock = manualClock();
  let claims = 0;
  const exhausted = gate();
  const { client } = await open({ clock }, (adapter) => ({
    async claim(...request) {
      await setImmediate();
      if (++claims === 500) exhausted.open('starved');
      clock.advanceTo(clock.now() + 30);
      return adapter.claim(...request);
    },
  }));
  await client.producer('q49').send(untyped(1));
  const acked = next(client, 'acked').then(() => 'handled');
  const queues = Array.from({ length: 50 }, (_, index) => `q${index}`);
  const consumer = await client.consume(queues, () => {});
  expect(await Promise.race([acked, exhausted.opened])).toBe('handled');
  await consumer.stop();
});

test('a busy queue does not keep an earlier one, whose wake-up was lost, from its poll', async () => {
  const { client } = await open({}, () => ({ watch: () => () => {} }));
  const found = gate();
  let isSent = false;
  await client.producer('busy').send(untyped(1));
  await client.consume(['urgent', 'busy', 'never'], async ({ queue }, context) => {
    if (queue === 'urgent') return found.open(queue);
    if (!isSent) await context.send('urgent', untyped(1));
    isSent = true;
    await context.send('busy', untyped(1));
  });
  expect(await found.opened).toBe('urgent');
});

test('a defer that nobody awaits is no unhandled rejection when the delivery is over', async () => {
  const { client } = await open();
  await client.producer('q').send(untyped(1));
  const deliveries = client.receive('q');
  const { value } = await deliveries.next();
  await deliveries.return();
  const deferred = value.defer('1s');
  await setImmediate();
  await expect(deferred).rejects.toMatchObject({ code: 'CLOSED' });
});

test('a last attempt that times out while its transaction commits becomes a dead letter', async () => {
  const clock = manualClock();
  const run = async (_queue, _receipt, work) => {
    await work({});
    clock.advanceTo(clock.now() + 1000);
    return 'unknown';
  };
  const { client } = await open({ clock }, ({ capabilities }) => ({
    capabilities: { ...capabilities, transactions: { run } },
  }));
  const Job = defineMessage('job');
  const dead = next(client, 'dead');
  await client.producer('q').send(Job(1), { maxAttempts: 1, timeout: 500 });
  await client.consume('q', [Job.transactionalHandler(() => {})]);
  expect(await dead).toMatchObject([{ failure: { error: { code: 'TIMEOUT' } } }]);
});

test('a rate-limited message that comes a moment before the limit opens does not lose its turn', async () => {
  const clock = manualClock();
  const { client } = await open({ clock });
  const starts = [];
  await client.producer('q').sendBatch(Array.from({ length: 8 }, (_, index) => untyped(index)));
  const begin = clock.now();
  await client.consume('q', () => void starts.push(clock.now() - begin), { rateLimit: { limit: 1, per: '2s' } });
  // Time passes in uneven steps, so each message is claimed a little late, by a different amount.
  for (let step = 0; starts.length < 8; step++) {
    for (let turn = 0; turn < 8; turn++) await setImmediate();
    clock.advanceTo(clock.now() + 20 + ((step * 7) % 31));
  }
  expect(starts.at(-1)).toBeLessThan(7 * 2200);
  await client.close({ timeout: 0 });
});

test('a stop does not wait for an activator that never answers', async () => {
  const { client } = await open({ clock: manualClock() });
  const asked = gate();
  const consumer = await client.consume('q', () => {}, { activators: [() => new Promise(() => asked.open())] });
  await asked.opened;
  await consumer.stop();
  expect((await client.health()).consumers).toEqual([]);
});

test("in a child process, a finished message's context does not act on the next message", async () => {
  const { client } = await open();
  await client.producer('q').sendBatch([untyped(1), untyped(2)]);
  const reported = next(client, 'error');
  const ended = Promise.race([next(client, 'acked', 2), next(client, 'deferred')]);
  await client.consume('q', isolated(new URL('./fixtures/late-handler.mjs', import.meta.url)), { concurrency: 1 });
  expect((await ended).map(({ message }) => message.body)).toEqual([1, 2]);
  expect(await reported).toMatchObject([{ code: 'CLOSED' }]);
  expect(await client.queue('late').stats()).toMatchObject({ ready: 0 });
});

test('a claimed message that the adapter knows to be lost does not start', async () => {
  let lost;
  const { client } = await open({}, (adapter) => ({
    async claim(...request) {
      const claim = await adapter.claim(...request);
      if (claim.records.length === 2) lost = claim.records[0].receipt;
      return claim;
    },
    isLost(receipt) {
      if (receipt !== lost) return false;
      lost = undefined;
      return true;
    },
  }));
  await client.producer('q').sendBatch([untyped('lost at first'), untyped('sound')]);
  const acked = next(client, 'acked', 2);
  await client.consume('q', () => {});
  expect((await acked).map(({ message }) => message.body)).toEqual(['sound', 'lost at first']);
});

test.each([
  ['a third of its lease', 10_001, {}, 1],
  ['less', 9000, {}, 0],
  ['over 250 ms, where holds can end at any time,', 251, { isLost: () => false }, 1],
  ['less there', 200, { isLost: () => false }, 0],
])('a claim that takes %s is renewed before it starts, or not', async (_, took, members, expected) => {
  const clock = manualClock();
  let renewals = 0;
  const { client } = await open({ clock }, (adapter) => ({
    ...members,
    async claim(...request) {
      const claim = await adapter.claim(...request);
      // The clock jumps with no timer firing, so the call does not time out.
      const { now } = clock;
      if (claim.records.length > 0) clock.now = () => now() + took;
      return claim;
    },
    renew(...request) {
      renewals++;
      return adapter.renew(...request);
    },
  }));
  await client.producer('q').send(untyped(1));
  const started = gate();
  await client.consume('q', () => started.open(renewals));
  expect(await started.opened).toBe(expected);
});
