import { manualClock } from '@ackord/core';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nextStep, TICK_MS } from '../src/rungs.ts';
import { bodies, labels, openQueue, record } from './open.ts';
import { startProxy } from './proxy.ts';
import { otherClient, startKestrel, startKestrelProcess } from './servers.ts';

const HOUR = 3_600_000;
const YEAR = 365 * 24 * HOUR;

test('on every rung, what enters later never leaves sooner, and nothing stays past the tick of its time', () => {
  const time = fc.nat(2 ** 31 - 1);
  const property = fc.property(time, time, fc.nat(5000), fc.nat(5000), (now, delay, later, difference) => {
    const first = nextStep(now + delay, now);
    const second = nextStep(now + later + Math.max(0, delay - difference), now + later);
    expect(first.leaveAt).toBeLessThan(now + delay + TICK_MS);
    if (first.rung === second.rung) expect(second.leaveAt).toBeGreaterThanOrEqual(first.leaveAt);
  });
  fc.assert(property, { seed: 3, numRuns: 2000 });
});

test('an item that is placed again after its time leaves at the tick of that time', () => {
  expect(nextStep(10 * TICK_MS - 1, 10 * TICK_MS + 1)).toEqual({ rung: 0, leaveAt: 10 * TICK_MS });
});

test('delays from a millisecond to years each end within a tick of their time, with exact counts throughout', async () => {
  const clock = manualClock(1_800_000_000_042);
  const queue = await openQueue(`${(await startKestrel({ maxOpen: 1 })).url}?stock=true`, { clock });
  const delays = [3 * YEAR, 1, 999, 2 ** 31, 124, 60_001, 126, HOUR + 7, 1000, 40 * 24 * HOUR];
  const start = clock.now();
  await queue.send(delays.map((delay) => record(String(delay), { delay })));
  const arrived = [];
  while (arrived.length < delays.length) {
    const { records, nextDueAt } = await queue.claim();
    for (const { body, dueAt } of records) {
      expect(dueAt).toBe(start + Number(body));
      expect(clock.now() - dueAt).toSatisfy((late) => late >= 0 && late < TICK_MS);
      arrived.push(Number(body));
    }
    if (records.length > 0) await queue.remove(records);
    expect(await queue.stats()).toEqual({ ready: 0, delayed: delays.length - arrived.length, active: 0 });
    if (nextDueAt) clock.advanceTo(nextDueAt);
  }
  expect(arrived).toEqual(delays.toSorted((a, b) => a - b));
});

test('a thousand that fall due together keep their order', async () => {
  const clock = manualClock();
  const queue = await openQueue((await startKestrel()).url, { clock });
  const sent = labels(1000);
  await queue.send(sent.map((body) => record(body, { delay: 5000 })));
  clock.advanceTo(clock.now() + 6000);
  expect(bodies(await queue.drain())).toEqual(sent);
});

test('a sender whose clock is ahead holds up nobody', async () => {
  const { url } = await startKestrel();
  const clock = manualClock();
  await (await openQueue(url, { clock: manualClock(clock.now() + HOUR) })).send([record('skewed', { delay: 1000 })]);
  const queue = await openQueue(url, { clock });
  await queue.send([record('on time', { delay: 1000 })]);
  clock.advanceTo(clock.now() + 1200);
  expect(bodies(await queue.drain())).toEqual(['on time']);
  expect(await queue.stats()).toEqual({ ready: 0, delayed: 1, active: 0 });
});

test('delayed records survive a crash of the server', async ({ onTestFinished }) => {
  const server = await startKestrelProcess();
  onTestFinished(() => server.stop());
  const clock = manualClock();
  const queue = await openQueue(server.url, { clock });
  await queue.send([record('soon', { delay: HOUR }), record('later', { delay: YEAR })]);
  clock.advanceTo(clock.now() + HOUR - 1000);
  expect(await queue.drain()).toEqual([]);
  await server.kill();
  await server.restart();
  clock.advanceTo(clock.now() + 2000);
  expect(bodies(await queue.drain())).toEqual(['soon']);
  expect(await queue.stats()).toEqual({ ready: 0, delayed: 1, active: 0 });
});

test('a due record that finds its queue full waits, and moves once there is room', async () => {
  const clock = manualClock();
  const queue = await openQueue((await startKestrel({ queues: { q: { maxItems: 1 } } })).url, { clock });
  await queue.send(labels(3).map((body) => record(body, { delay: 100 })));
  const arrived = [];
  await expect
    .poll(
      async () => {
        clock.advanceTo(clock.now() + 1000);
        arrived.push(...bodies(await queue.drain()));
        return arrived;
      },
      { timeout: 10_000 },
    )
    .toEqual(labels(3));
  expect(String(queue.errors[0])).toContain('NOT_STORED');
});

test('a move whose set is not confirmed loses nothing', async () => {
  const clock = manualClock();
  const proxy = await startProxy((await startKestrel()).port);
  const queue = await openQueue(proxy.url, { clock });
  await queue.send([record('a', { delay: 100 })]);
  proxy.onText = (text, link) => {
    if (!text.startsWith('set')) return undefined;
    link.cut();
    return 'drop';
  };
  clock.advanceTo(clock.now() + 1000);
  expect(await queue.take()).toEqual([]);
  expect(await queue.stats()).toEqual({ ready: 0, delayed: 1, active: 0 });
});

test('a move that hangs holds up no ready record', async () => {
  const clock = manualClock();
  const proxy = await startProxy((await startKestrel()).port);
  const queue = await openQueue(`${proxy.url}?timeout=1h`, { clock });
  await queue.send([record('due', { delay: 100 }), 'a', 'b']);
  proxy.onText = (text) => (text.startsWith('set') ? 'drop' : undefined);
  clock.advanceTo(clock.now() + 1000);
  for (const body of ['a', 'b']) expect(bodies(await queue.take({ max: 1 }))).toEqual([body]);
});

test('while records wait, a claim costs two requests, holds nothing and creates no rung', async () => {
  const server = await startKestrel();
  const proxy = await startProxy(server.port);
  const queue = await openQueue(proxy.url);
  await queue.send(labels(500).map((body) => record(body, { delay: HOUR })));
  await queue.claim();
  proxy.requests.length = 0;
  await queue.claim();
  expect(proxy.requests.map((line) => line.split(' ')[0]).sort()).toEqual(['dump_stats', 'get']);
  expect(await otherClient(server).names()).toEqual(['default::q:w15', 'q']);
  expect(await queue.stats()).toEqual({ ready: 0, delayed: 500, active: 0 });
});
