import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { connect } from 'ackord';
import pg from 'pg';
import { afterAll, beforeAll, expect, inject, test, vi } from 'vitest';
import { PaymentSettled, ReportDue } from '../src/messages.ts';
import { Orders } from '../src/orders.ts';

const PATIENT = { timeout: 25_000, interval: 20 };
const database = `shop_${randomUUID().slice(0, 8)}`;
const admin = new pg.Pool({ connectionString: inject('postgresUrl') });
let shop;
let output = '';
let address;
let pool;
let client;

const post = (order) => fetch(`${address}/orders`, { method: 'POST', body: JSON.stringify(order) });
const webhooksOf = (orderId) => output.split('\n').filter((line) => line.includes('told') && line.includes(orderId));

beforeAll(async () => {
  await admin.query(`CREATE DATABASE ${database}`);
  const url = Object.assign(new URL(inject('postgresUrl')), { pathname: database }).href;
  const args = ['--conditions=@ackord/source', '--import=tsx', join(import.meta.dirname, '../main.ts')];
  shop = spawn(process.execPath, args, { env: { ...process.env, ACKORD_URL: url, PORT: '0' } });
  for (const stream of [shop.stdout, shop.stderr]) {
    stream.on('data', (text) => {
      output += text;
    });
  }
  await vi.waitFor(() => expect(output).toContain('open at'), PATIENT);
  address = /open at (\S+)/.exec(output)[1];
  pool = new pg.Pool({ connectionString: url });
  client = await connect({ url, namespace: 'shop' });
});

afterAll(async () => {
  shop?.kill('SIGKILL');
  await Promise.all([client?.close(), pool?.end()]);
  await admin.end();
});

test('an order is charged, recorded and reported to its merchant', async () => {
  const outcomes = { visa: 'paid', flaky: 'paid', declined: 'declined' };
  const orders = Object.entries(outcomes).map(async ([card, status]) => {
    const { orderId } = await (await post({ merchant: 'demo', cents: 1200, card })).json();
    await expect.poll(() => webhooksOf(orderId), PATIENT).toEqual([expect.stringContaining(`"status":"${status}"`)]);
    expect(await (await fetch(`${address}/orders/${orderId}`)).json()).toEqual({ status });
  });
  await Promise.all(orders);
});

test('bad requests are refused', async () => {
  const responses = await Promise.all([
    post({ merchant: 'demo', cents: -1, card: 'visa' }),
    post({ merchant: 'nobody', cents: 1, card: 'visa' }),
    fetch(`${address}/orders/nonsense`),
  ]);
  expect(responses.map(({ status }) => status)).toEqual([400, 400, 404]);
});

test('an order that is rolled back leaves no message', async () => {
  const orders = new Orders(pool, client.producer('unconsumed'));
  await expect(orders.place({ merchant: 'nobody', cents: 1, card: 'visa' })).rejects.toThrow('foreign key');
  const orderId = await orders.place({ merchant: 'demo', cents: 1, card: 'visa' });
  expect(await client.queue('unconsumed').peek()).toMatchObject([{ body: { orderId } }]);
});

test('a payment that is settled twice gives one webhook', async () => {
  const orderId = await new Orders(pool, client.producer('parked')).place({ merchant: 'demo', cents: 1, card: 'visa' });
  const settled = PaymentSettled({ orderId, merchant: 'demo', status: 'declined' });
  await client.producer('ledger').sendBatch([settled, settled]);
  for (const queue of ['ledger', 'webhooks']) {
    await expect.poll(() => client.queue(queue).stats(), PATIENT).toEqual({ ready: 0, delayed: 0, active: 0, dead: 0 });
  }
  await expect.poll(() => webhooksOf(orderId), PATIENT).toHaveLength(1);
});

test('the nightly report sums up what was paid the day before', async () => {
  expect(await client.schedules()).toMatchObject([{ cron: '0 2 * * *', queue: 'reports' }]);
  const yesterday = new Date(Date.now() - 26 * 3_600_000);
  const insert = "INSERT INTO shop.orders VALUES (gen_random_uuid(), 'demo', $1, $2, $3)";
  await pool.query(insert, [300, 'paid', yesterday]);
  await pool.query(insert, [400, 'paid', yesterday]);
  await pool.query(insert, [500, 'declined', yesterday]);
  await pool.query(insert, [600, 'paid', new Date(0)]);
  await client.producer('reports').send(ReportDue(null));
  const reports = async () => (await pool.query('SELECT day::text, orders, cents::int FROM shop.reports')).rows;
  await expect.poll(reports, PATIENT).toEqual([{ day: yesterday.toISOString().slice(0, 10), orders: 2, cents: 700 }]);
});

test('a signal stops it cleanly', async () => {
  shop.kill('SIGTERM');
  expect(await once(shop, 'exit')).toEqual([0, null]);
});
