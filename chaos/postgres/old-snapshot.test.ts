import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { clientOf, drain, fill, numbered, privateServer, ratioOf, session, until } from './support.ts';

const SECONDS = Number(process.env.ACKORD_SNAPSHOT_SECONDS ?? 300);
const PER_SECOND = 1000;
const BACKLOG = 100_000;

test(`under a snapshot held for ${SECONDS} s, a queue keeps 70% of its drain rate`, {
  timeout: (SECONDS + 240) * 1000,
}, async () => {
  const { url } = await privateServer('shared_buffers=512MB', 'max_wal_size=4GB');
  // A snapshot holds back vacuum in its own database only, so another serves for comparison.
  await (await session(url)).query('create database control');
  const { client, errors } = await clientOf(url);
  const { client: control } = await clientOf(url.replace(/postgres$/, 'control'));
  const reader = await session(url);
  await reader.query('begin isolation level repeatable read; select 1');

  // Single sends leave the most dead rows.
  let handled = 0;
  const consumer = await client.consume('work', () => void handled++);
  const start = performance.now();
  const sends: Promise<unknown>[] = [];
  while (sends.length < SECONDS * PER_SECOND) {
    const due = Math.min((performance.now() - start) / 1000, SECONDS) * PER_SECOND;
    while (sends.length < due) sends.push(client.producer('work').send(numbered(sends.length)));
    await sleep(1);
  }
  await Promise.all(sends);
  await until(() => expect(handled).toBe(sends.length));
  await consumer.stop();

  const rateOf = (each) => async () => {
    await fill(each.producer('work'), BACKLOG);
    return drain(each, 'work', BACKLOG);
  };
  const ratio = await ratioOf(rateOf(client), rateOf(control));
  console.log(`After ${SECONDS} s under a snapshot: ${Math.round(ratio * 100)}% of the drain rate without one`);
  expect(ratio).toBeGreaterThan(0.7);
  expect(errors).toEqual([]);

  const snapshots = async () => (await client.diagnose()).find(({ check }) => check === 'snapshots');
  expect(await snapshots()).toMatchObject({
    level: 'warning',
    message: expect.stringContaining(`session ${reader.processID} `),
  });
  await reader.query('commit');
  expect(await snapshots()).toMatchObject({ level: 'ok' });
});
