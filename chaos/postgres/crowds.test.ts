import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { clientOf, fill, numbered, privateServer, ratioOf, session, until } from './support.ts';

test('20 processes start at once on an empty database', { timeout: 180_000 }, async () => {
  const { url } = await privateServer();
  const options = {
    execArgv: ['--conditions=@ackord/source', '--import=tsx'],
    env: { ...process.env, ACKORD_URL: url },
  };
  const children = Array.from({ length: 20 }, () => fork(new URL('starter.ts', import.meta.url), options));
  onTestFinished(() => {
    for (const child of children) child.kill('SIGKILL');
  });
  const exits = Promise.all(children.map((child) => once(child, 'exit')));
  await Promise.all(children.map((child) => once(child, 'message')));
  for (const child of children) child.send('go');
  expect((await exits).map(([code]) => code)).toEqual(children.map(() => 0));
  expect(await (await clientOf(url, { namespace: 'default' })).client.queue('started').stats()).toMatchObject({
    ready: 20,
  });
});

test('100 workers share one queue, and each message is handled once', { timeout: 300_000 }, async () => {
  const count = 50_000;
  const { url } = await privateServer('max_connections=400');
  const open = () => clientOf(`${url}?maxConnections=2`, { namespace: 'app' });
  const { client } = await open();
  const workers = [];
  const handled: number[] = [];
  const shares = new Array(100).fill(0);
  for (let index = 0; index < shares.length; index++) {
    const worker = await open();
    workers.push(worker);
    const handle = async ({ body }) => {
      handled.push(body.n);
      shares[index]++;
      await sleep(10);
    };
    await worker.client.consume('work', handle, { concurrency: 1 });
  }

  const start = performance.now();
  await fill(client.producer('work'), count);
  await until(() => expect(handled.length).toBeGreaterThanOrEqual(count), 240_000);
  const rate = Math.round((count * 1000) / (performance.now() - start));
  await until(async () => expect(await client.queue('work').stats()).toMatchObject({ ready: 0, active: 0 }));
  expect([handled.length, new Set(handled).size]).toEqual([count, count]);
  expect(workers.flatMap(({ errors }) => errors)).toEqual([]);
  expect(Math.min(...shares)).toBeGreaterThan(count / shares.length / 4);
  console.log(
    `100 workers with 10 ms handlers: ${rate} a second, ${Math.min(...shares)} to ${Math.max(...shares)} each`,
  );
});

test('64 connections that each commit a row and a message are not slowed by wake-ups', {
  timeout: 180_000,
}, async () => {
  // Slow commits are when NOTIFY's lock would show.
  const { url } = await privateServer('commit_delay=2000', 'commit_siblings=0');
  const { client, namespace } = await clientOf(url);
  const admin = await session(url);
  await admin.query('create table orders (n int)');
  await (await clientOf(url, { namespace })).client.consume('idle', () => {});
  const connections = await Promise.all(Array.from({ length: 64 }, () => session(url)));

  const rateWith = (wakeUps: 'enable' | 'disable') => async () => {
    await admin.query(`alter table ackord.doorbell ${wakeUps} trigger ring`);
    const start = performance.now();
    const commitSome = async (transaction) => {
      for (let n = 0; n < 30; n++) {
        await transaction.query('begin');
        await transaction.query('insert into orders values ($1)', [n]);
        await client.producer('orders').send(numbered(n), { transaction });
        await transaction.query('commit');
      }
    };
    await Promise.all(connections.map(commitSome));
    return 1 / (performance.now() - start);
  };
  await rateWith('enable')();
  const ratio = await ratioOf(rateWith('enable'), rateWith('disable'), 15);
  console.log(`Commits with wake-ups: ${Math.round(ratio * 100)}% of the rate without`);
  expect(ratio).toBeGreaterThan(0.9);
});
