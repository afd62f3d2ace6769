import { PermanentError, untyped } from '@ackord/core';
import { expect, test } from 'vitest';
import { next, open } from './support.ts';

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
