import { connect, PermanentError, untyped } from '@ackord/core';
import { expect, onTestFinished, test, vi } from 'vitest';
import { gate, next, open } from './support.ts';

test('a Date in place of the options is refused, not taken to mean now', async () => {
  const { client } = await open();
  const later = new Date(Date.now() + 3_600_000);
  const { id } = await client.producer('q').send(untyped(1), { at: later });
  await expect(client.queue('q').reschedule(id, later)).rejects.toThrow('options of reschedule must be a plain object');
  await expect(client.producer('q').send(untyped(2), later)).rejects.toThrow('options of send must be a plain object');
  expect(await client.queue('q').stats()).toMatchObject({ ready: 0, delayed: 1 });
});

test('an async where is refused, not taken to match everything', async () => {
  const { client } = await open();
  const dead = next(client, 'dead');
  const consumer = await client.consume('q', () => Promise.reject(new PermanentError('no')));
  await client.producer('q').sendBatch([untyped(1), untyped(2, { delay: '1h' })]);
  await dead;
  await consumer.stop();
  const queue = client.queue('q');
  await expect(queue.dead.redrive({ where: async () => false })).rejects.toThrow('where must be synchronous');
  await expect(queue.list({ where: () => Promise.reject(new Error('no')) })).rejects.toThrow('must be synchronous');
  expect(await queue.stats()).toMatchObject({ ready: 0, dead: 1 });
});

const failing = () => Promise.reject(new Error('no'));

test.each([
  ['backoff', 'error', {}, { backoff: failing }],
  ['rateLimit.by', 'retried', {}, { rateLimit: { limit: 1, per: '1s', by: failing } }],
  ['upgrade', 'dead', { upgrade: failing }, {}],
])('an async %s is named, and its failure is no unhandled rejection', async (hook, event, ofClient, ofConsumer) => {
  const { client } = await open(ofClient);
  const told = next(client, event);
  await client.consume('q', failing, ofConsumer);
  await client.producer('q').send(untyped(1));
  const [payload] = await told;
  expect((payload.failure?.error ?? payload.error ?? payload).message).toBe(`${hook} must be synchronous`);
});

test('the line that an async logger fails to write goes to the console', async () => {
  const written = gate();
  const spy = vi.spyOn(console, 'error').mockImplementation(written.open);
  onTestFinished(() => spy.mockRestore());
  const { client } = await open({ logger: { warn: failing, error: failing } });
  await client.consume('q', failing);
  await client.producer('q').send(untyped(1));
  expect(await written.opened).toContain('failed attempt 1');
});

test('moveTo refuses a controller in place of its signal', async () => {
  const { client } = await open();
  const moved = client.queue('a').moveTo(client.queue('b'), { signal: new AbortController() });
  await expect(moved).rejects.toThrow('signal must be an AbortSignal');
});

test('a misplaced URL is shown without its password, however much of it fits', async () => {
  const connected = connect({ adapter: `memory://user:${'secret'.repeat(100)}@name` });
  await expect(connected).rejects.toThrow("not 'memory://user:***@name'");
});
