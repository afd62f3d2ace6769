import { randomUUID } from 'node:crypto';
import { loadConfig } from 'ackord/config';
import { testClient } from 'ackord/testing';
import { Container } from 'inversify';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Gateway } from '../src/gateway.ts';
import { OrderPlaced, WebhookDue } from '../src/messages.ts';
import { Records } from '../src/records.ts';
import { FETCH, openShop } from '../src/shop.ts';

/** The shop on a memory backend and a clock of its own. The ledger needs a database, so it stays off. */
async function testShop() {
  const charge = vi.fn(async () => 'paid');
  const fetch = vi.fn(async () => new Response(null, { status: 204 }));
  const writeReport = vi.fn();
  const container = new Container();
  container.bind(Gateway).toConstantValue({ charge });
  container.bind(FETCH).toConstantValue(fetch);
  container.bind(Records).toConstantValue({ writeReport, webhookUrlOf: async (merchant) => `/${merchant}` });

  const client = await testClient({ now: new Date('2030-03-01T12:00Z'), logger: { warn() {}, error() {} } });
  onTestFinished(() => client.close());
  const config = await loadConfig({ file: new URL('../ackord.json', import.meta.url), env: {} });
  await openShop(container, { client, config, consume: ['payments', 'webhooks', 'reports'] });
  const callsTo = (merchant) => fetch.mock.calls.filter(([url]) => url === `/${merchant}`).length;
  return { client, charge, fetch, writeReport, callsTo };
}

const order = { orderId: randomUUID(), merchant: 'books', cents: 1200, card: 'visa' };
const webhook = (merchant) => WebhookDue({ orderId: order.orderId, merchant, status: 'paid' });

test('a payment that gets no answer is tried again with the same key', async () => {
  const { client, charge } = await testShop();
  charge.mockRejectedValueOnce(new Error('no answer'));
  await client.producer('payments').send(OrderPlaced(order));
  await client.advance('5s');
  expect(charge.mock.calls.map(([{ idempotencyKey }]) => idempotencyKey)).toEqual([order.orderId, order.orderId]);
  expect(await client.queue('ledger').peek()).toMatchObject([{ body: { orderId: order.orderId, status: 'paid' } }]);
});

test('a declined card is an answer, and is not tried again', async () => {
  const { client, charge } = await testShop();
  charge.mockResolvedValue('declined');
  await client.producer('payments').send(OrderPlaced(order));
  await client.advance('1m');
  expect(charge).toHaveBeenCalledTimes(1);
  expect(await client.queue('ledger').peek()).toMatchObject([{ body: { status: 'declined' } }]);
});

test('a payment is a dead letter after ten attempts', async () => {
  const { client, charge } = await testShop();
  charge.mockRejectedValue(new Error('no answer'));
  await client.producer('payments').send(OrderPlaced(order));
  await client.advance('15m');
  expect(charge).toHaveBeenCalledTimes(10);
  expect(await client.queue('payments').stats()).toMatchObject({ delayed: 0, dead: 1 });
});

test('a merchant gets five webhooks a second, and slows no other', async () => {
  const { client, callsTo } = await testShop();
  await client.producer('webhooks').sendBatch([...Array(12).fill(webhook('books')), webhook('tea')]);
  await client.advance('900ms');
  expect([callsTo('books'), callsTo('tea')]).toEqual([5, 1]);
  await client.advance('3s');
  expect(callsTo('books')).toBe(12);
});

test('Retry-After holds back all of that merchant’s webhooks', async () => {
  const { client, fetch, callsTo } = await testShop();
  fetch.mockResolvedValueOnce(new Response(null, { status: 429, headers: { 'retry-after': '30' } }));
  await client.producer('webhooks').send(webhook('books'));
  await client.advance('5s');
  await client.producer('webhooks').sendBatch([webhook('books'), webhook('tea')]);
  await client.advance('20s');
  expect([callsTo('books'), callsTo('tea')]).toEqual([1, 1]);
  await client.advance('10s');
  expect(callsTo('books')).toBe(3);
});

test('a webhook that is gone dies at once', async () => {
  const { client, fetch } = await testShop();
  fetch.mockResolvedValue(new Response(null, { status: 410 }));
  await client.producer('webhooks').send(webhook('books'));
  await client.settle();
  expect(await client.queue('webhooks').stats()).toMatchObject({ delayed: 0, dead: 1 });
});

test('each night the day before is summed up', async () => {
  const { client, writeReport } = await testShop();
  await client.advance('2d');
  expect(writeReport.mock.calls).toEqual([['2030-03-01'], ['2030-03-02']]);
});
