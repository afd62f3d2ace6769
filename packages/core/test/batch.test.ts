import { createHook } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import { defineMessage, PermanentError } from '@ackord/core';
import { expect, test } from 'vitest';
import { next, open } from './support.ts';

const Job = defineMessage('job');

test('a batch that sends for each of its messages makes promises in proportion to its size', async () => {
  const size = 400;
  const { client } = await open();
  await client.producer('q').sendBatch(Array.from({ length: size }, (_, index) => Job(index)));
  const acked = next(client, 'acked', size);
  let promises = 0;
  const hook = createHook({ init: () => promises++ }).enable();
  const forward = (messages, context) => {
    for (const { body } of messages) context.send('out', Job(body));
  };
  await client.consume('q', Job.batchHandler(forward, { size, wait: '1h' }));
  await acked;
  hook.disable();
  expect(await client.queue('out').stats()).toMatchObject({ ready: size });
  expect(promises).toBeLessThan(size * 100);
});

test('a failed send that a batch did not await fails all of its messages', async () => {
  const { client } = await open();
  const retried = next(client, 'retried', 2);
  const handle = (_, context) => void context.send('out', Job(Number.NaN));
  await client.consume('q', Job.batchHandler(handle, { size: 2, wait: '1h' }));
  await client.producer('q').sendBatch([Job(1), Job(2)]);
  expect((await retried).map(({ error }) => error.code)).toEqual(['INVALID_MESSAGE', 'INVALID_MESSAGE']);
});

test('a batch that has failed every message may still send, and its defer undoes no failure', async () => {
  const { client } = await open();
  const outcome = (event) => next(client, event, 2).then(() => event);
  const ended = Promise.race([outcome('dead'), outcome('deferred')]);
  let sent;
  const handle = async (messages, context) => {
    for (const message of messages) context.fail(message, new PermanentError('no'));
    expect(() => context.defer('1h')).toThrow('deferred');
    await setImmediate();
    sent = context.send('audit', Job('failed'));
  };
  await client.consume('q', Job.batchHandler(handle, { size: 2, wait: '1h' }));
  await client.producer('q').sendBatch([Job(1), Job(2)]);
  expect(await ended).toBe('dead');
  expect(await sent).toMatchObject({ status: 'stored' });
});
