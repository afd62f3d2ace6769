import { setImmediate } from 'node:timers/promises';
import { untyped } from '@ackord/core';
import { expect, test } from 'vitest';
import { gate, next, open } from './support.ts';

test.each([
  ['later', () => setImmediate().then(() => Promise.reject(new Error('no')))],
  ['at once', () => JSON.parse('no')],
])('middleware that only watches next does not acknowledge a handler that fails %s', async (_, handle) => {
  const { client } = await open({ middleware: [(_message, _context, rest) => void rest().catch(() => {})] });
  const ended = Promise.race(['acked', 'retried'].map((event) => next(client, event).then(() => event)));
  await client.consume('q', handle);
  await client.producer('q').send(untyped(1));
  expect(await ended).toBe('retried');
});

test('middleware that awaits next and catches its failure acknowledges the message', async () => {
  const { client } = await open({ middleware: [(_message, _context, rest) => rest().catch(() => {})] });
  const ended = Promise.race(['acked', 'retried'].map((event) => next(client, event).then(() => event)));
  await client.consume('q', () => JSON.parse('no'));
  await client.producer('q').send(untyped(1));
  expect(await ended).toBe('acked');
});

test('a message that was released while middleware kept it waiting does not reach its handler', async () => {
  const [entered, resumed, left] = [gate(), gate(), gate()];
  const wait = async (_message, _context, rest) => {
    entered.open();
    await resumed.opened;
    left.open(await rest().catch((error) => error.code));
  };
  const { client } = await open({ middleware: [wait] });
  let runs = 0;
  const consumer = await client.consume('q', () => void runs++);
  await client.producer('q').send(untyped(1));
  await entered.opened;
  await consumer.stop({ timeout: 0 });
  resumed.open();
  expect([await left.opened, runs]).toEqual(['CLOSED', 0]);
});

test('send middleware that does not return the result of next still gives it to the sender', async () => {
  const { client } = await open({ sendMiddleware: [(_send, rest) => void rest()] });
  expect(await client.producer('q').sendBatch([untyped(1)])).toMatchObject([{ status: 'stored' }]);
  await expect(client.producer('q').send(untyped(1))).resolves.toMatchObject({ status: 'stored' });
});

test('send middleware that neither calls next nor answers fails the send', async () => {
  const { client } = await open({ sendMiddleware: [async () => {}] });
  await expect(client.producer('q').send(untyped(1))).rejects.toThrow('without calling next');
});
