import { setTimeout } from 'node:timers/promises';
import { defineMessage, PermanentError } from '@ackord/core';
import { runHandler, testClient } from '@ackord/testing';
import { describe, expect, onTestFinished, test } from 'vitest';

const Job = defineMessage('job');

describe('runHandler', () => {
  test('gives the outcome and what was sent, in order, without running that', async () => {
    const handler = Job.handler(({ body }, { send }) => {
      send('test', Job(body + 1));
      send('later', Job(body + 2), { delay: '1h', headers: { a: 'b' } });
    });
    expect(await runHandler(handler, Job(1, { delay: '1d' }))).toMatchObject({
      outcome: 'acked',
      sent: [
        { queue: 'test', type: 'job', body: 2 },
        { queue: 'later', body: 3, headers: { a: 'b' } },
      ],
    });
  });

  test('tells of a retry, a deferral and a death', async () => {
    const error = new Error('no');
    const run = (handle) => runHandler(Job.handler(handle), Job(1), { backoff: 0 });
    expect(await run(() => Promise.reject(error))).toEqual({ outcome: 'retried', error, delayMs: 0, sent: [] });
    expect(await run((_, { defer }) => defer('5s'))).toEqual({ outcome: 'deferred', delayMs: 5000, sent: [] });
    expect(await run(() => Promise.reject(new PermanentError('never')))).toMatchObject({
      outcome: 'dead',
      failure: { reason: 'permanent', error: { message: 'never' } },
    });
  });

  test('does not wait for a batch to fill', async () => {
    const handler = Job.batchHandler(([message], { fail }) => fail(message, 'bad'), { size: 9, wait: '1h' });
    expect(await runHandler([handler], Job(1))).toMatchObject({ outcome: 'retried', error: 'bad' });
  });
});

describe('testClient', () => {
  async function open(options = {}) {
    const client = await testClient({ now: 0, logger: { warn() {}, error() {} }, ...options });
    onTestFinished(() => client.close());
    return client;
  }

  test('settle waits for slow handlers and what they send, and lets no time pass', async () => {
    const client = await open();
    const seen = [];
    await client.consume('q', async ({ body }, { send }) => {
      await setTimeout(5);
      if (seen.push(body) < 3) send('q', Job(body + 1));
    });
    await client.producer('q').sendBatch([Job(1), Job('late', { delay: 1 })]);
    await client.settle();
    expect(seen).toEqual([1, 2, 3]);
    expect(await client.queue('q').stats()).toEqual({ ready: 0, delayed: 1, active: 0, dead: 0 });
  });

  test('a day of retries and ticks runs, each at its exact time', async () => {
    const client = await open();
    const Tick = defineMessage('tick');
    const [attempts, ticks] = [[], []];
    const fail = () => {
      attempts.push(+client.now());
      throw new Error('no');
    };
    const handlers = [Job.handler(fail), Tick.handler(({ dueAt }) => ticks.push([+dueAt, +client.now()]))];
    await client.consume('q', handlers, { backoff: '1h' });
    await client.schedule('often', { cron: '*/15 * * * *', queue: 'q', message: Tick(null) });
    await client.producer('q').send(Job(1));
    await client.advance('1d');
    expect(attempts).toEqual(Array.from({ length: 20 }, (_, n) => n * 3_600_000));
    expect(ticks).toEqual(Array.from({ length: 96 }, (_, n) => [(n + 1) * 900_000, (n + 1) * 900_000]));
    expect(await client.queue('q').stats()).toMatchObject({ dead: 1 });
  });

  test('a rate limit spreads its messages over the time that passes', async () => {
    const client = await open();
    let count = 0;
    await client.consume('q', () => count++, { rateLimit: { limit: 2, per: '1h' } });
    await client.producer('q').sendBatch(Array.from({ length: 6 }, () => Job(1)));
    await client.advance('59m');
    expect(count).toBe(2);
    await client.advance('2h');
    expect(count).toBe(6);
  });

  test('a message whose ttl passes while its batch fills is left out, and dead', async () => {
    const client = await open();
    const batches = [];
    const collect = (messages) => batches.push(messages.map(({ body }) => body));
    await client.consume('q', [Job.batchHandler(collect, { size: 9, wait: '1m' })]);
    await client.producer('q').sendBatch([Job(1, { ttl: '10s' }), Job(2)]);
    await client.advance('1m');
    expect(batches).toEqual([[2]]);
    expect(await client.queue('q').stats()).toMatchObject({ active: 0, dead: 1 });
  });

  test('a handler that hangs times out when its time has passed', async () => {
    const client = await open({ patience: 20 });
    await client.consume('q', () => new Promise(() => {}), { maxAttempts: 1 });
    await client.producer('q').send(Job(1));
    await client.advance('14m');
    expect(await client.queue('q').stats()).toMatchObject({ active: 1 });
    await client.advance('1m');
    expect(await client.queue('q').stats()).toMatchObject({ active: 0, dead: 1 });
  });

  test('an activator is asked again at each settle', async () => {
    const client = await open();
    let [isOn, count] = [false, 0];
    await client.consume('q', () => count++, { activators: [() => isOn] });
    await client.producer('q').send(Job(1));
    await client.advance('1d');
    expect(count).toBe(0);
    isOn = true;
    await client.settle();
    expect(count).toBe(1);
  });
});

test('testClient refuses a start that is no time, and options that it would override', async () => {
  await expect(testClient({ now: '2030-01-01' })).rejects.toThrow('now must be a Date or epoch milliseconds');
  await expect(testClient({ clock: {} })).rejects.toThrow('does not take "clock"');
});
