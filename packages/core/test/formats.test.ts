import { readFileSync } from 'node:fs';
import { memory } from '@ackord/adapter-memory';
import { manualClock, newId, splitRecord } from '@ackord/core';
import { expect, test } from 'vitest';
import { all, next, open } from './support.ts';

const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8');
const SENT_AT = Date.parse('2027-01-01T00:00:00Z');

async function openWith(queue, records) {
  let adapter;
  const opened = await open({ store: memory(), clock: manualClock(SENT_AT + 1000) }, (inner) => {
    adapter = inner;
    return {};
  });
  if (records.length > 0) await adapter.send(queue, records, { sender: newId(0), sequence: 1 });
  return { ...opened, adapter };
}

test('envelopes of version 1 open whole', async () => {
  const { client } = await openWith('q', fixture('envelopes-v1.txt').trimEnd().split('\n').map(splitRecord));
  const sentAt = new Date(SENT_AT);
  expect(await client.queue('q').peek()).toMatchObject([
    { id: '01a2c6a4-5000-7000-8000-000000000001', type: 'email/welcome', body: { to: 'é\0' }, attempt: 1, sentAt },
    { type: undefined, body: new Uint8Array([0, 255]), headers: { tenant: 'a' }, attempt: 3 },
    {
      type: 'charge',
      body: null,
      failure: { reason: 'exhausted', queue: 'pay', at: sentAt, attempts: 20, error: { message: 'boom', code: 'E1' } },
    },
  ]);
});

test('a newer envelope is refused by its version, and a redrive restores it as it was stored', async () => {
  const record = { id: newId(0), envelope: '[2,{"new":"form"}]', body: '"text"' };
  const { client, adapter } = await openWith('q', [record]);
  const died = next(client, 'dead');
  const consumer = await client.consume('q', () => {});
  await died;
  await consumer.stop();
  const { dead } = client.queue('q');
  expect(await all(dead.list())).toMatchObject([
    { failure: { reason: 'unreadable', error: { code: 'FORMAT', message: expect.stringContaining('version 2') } } },
  ]);
  await dead.redrive();
  const { records } = await adapter.claim('q', { claimId: newId(0), max: 5, maxBytes: 1e6, lease: 1000 });
  expect(records).toMatchObject([record]);
});

test('registry values of version 1 open whole, and a newer one is refused by its version', async () => {
  const { client, adapter } = await openWith('q', []);
  const { registry } = adapter.capabilities;
  for (const [name, key, value] of JSON.parse(fixture('registry-v1.json'))) {
    await registry.swap({ name }, [{ key, expected: undefined, value }]);
  }
  expect(await client.queue('held').isPaused()).toBe(true);
  const published = await client.publish({ '~ackord': 'outgoing', type: 'order/paid', body: 1 });
  expect(Object.keys(published)).toEqual(['audit']);
  expect(await client.schedules()).toMatchObject([
    { id: 'nightly', queue: 'reports', type: 'report', nextAt: new Date('2027-01-01T02:00:00Z') },
  ]);
  await registry.swap({ name: 'schedules' }, [{ key: 'new', expected: undefined, value: '[2,{}]' }]);
  await expect(client.schedules()).rejects.toThrow(/format version 2/);
});
