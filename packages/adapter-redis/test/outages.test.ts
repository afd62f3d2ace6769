import { StoreError, UnavailableError } from '@ackord/core';
import { expect, test } from 'vitest';
import { freePort } from '../../../test/servers/index.ts';
import { startProxy } from './proxy.ts';
import {
  batch,
  bodies,
  eventually,
  expectWorking,
  inspector,
  OWN_SEND_WAKES,
  open,
  privateRedis,
  queueOf,
  record,
  watching,
} from './support.ts';

test('after a crash, calls and wake-ups resume, and holds are still good', async () => {
  const server = await privateRedis();
  const errors: unknown[] = [];
  const adapter = await open(server.url, { onError: (error) => errors.push(error) });
  const queue = queueOf(adapter);
  const watcher = await watching(adapter);
  await queue.send(batch(3));
  const held = await queue.claim({ max: 1 });

  await server.kill();
  await eventually(() => errors).toHaveLength(1);
  await eventually(() => queue.stats().catch((error) => error)).toBeInstanceOf(UnavailableError);
  await expect(queue.send([record('never')])).rejects.toThrow(UnavailableError);
  watcher.wakes = 0;
  await server.restart();
  await eventually(() => watcher.wakes).toBe(1);
  expect(await queue.settle('remove', held)).toBeUndefined();
  await queue.send([record('later')]);
  await eventually(() => watcher.wakes).toBe(1 + OWN_SEND_WAKES);
  expect(bodies(await queue.drain())).toEqual(['m1', 'm2', 'later']);
  expect(errors).toHaveLength(1);
});

test('a demoted primary is unavailable, even to an idle claim, until it is promoted again', async () => {
  const { url } = await privateRedis();
  const [adapter, admin] = [await open(url), inspector(url)];
  await admin.replicaof('127.0.0.1', await freePort());
  await expect(queueOf(adapter).claim()).rejects.toThrow(UnavailableError);
  await expect(queueOf(adapter).send([record('never')])).rejects.toThrow(/READONLY/);
  await admin.replicaof('NO', 'ONE');
  await expectWorking(adapter);
});

test('SCRIPT FLUSH before every call loses, doubles and reorders nothing', async () => {
  const { url } = await privateRedis();
  const [queue, admin] = [queueOf(await open(url)), inspector(url)];
  const flushed = async <Result>(call: () => Promise<Result>) =>
    (await Promise.all([admin.script('FLUSH'), call()]))[1];
  const [sent, seen] = [batch(200), [] as string[]];
  for (let start = 0; start < sent.length; start += 10) {
    await flushed(() => queue.send(sent.slice(start, start + 1)));
    await flushed(() => queue.send(sent.slice(start + 1, start + 10)));
    const held = await flushed(() => queue.claim());
    seen.push(...bodies(held));
    expect(await flushed(() => queue.settle('remove', held))).toBeUndefined();
  }
  expect(seen).toEqual(bodies(sent));
  expect(await admin.info('errorstats')).toContain('NOSCRIPT');
});

test('a call whose reply is lost fails as unknown, and repeating it is harmless', async () => {
  const proxy = await startProxy((await privateRedis()).port);
  const adapter = await open(proxy.url);
  const queue = queueOf(adapter);
  await expectWorking(adapter);
  const loseReply = async (call: () => Promise<unknown>) => {
    proxy.dropReplies();
    await expect(call()).rejects.toThrow(StoreError);
  };

  const [records, token] = [batch(2), { sender: 'sender', sequence: 1 }];
  await loseReply(() => adapter.send('jobs', records, token));
  expect(await queue.stats()).toMatchObject({ ready: 2 });
  await adapter.send('jobs', records, token);
  await loseReply(() => queue.claim({ lease: 100 }));
  await eventually(queue.stats).toMatchObject({ ready: 2, active: 0 });
  const held = await queue.claim();
  await loseReply(() => queue.settle('remove', held));
  expect(await queue.settle('remove', held)).toEqual(['lost', 'lost']);
  expect(await queue.stats()).toEqual({ ready: 0, delayed: 0, active: 0 });
});

test('half-open connections are replaced: soon after an abort, and unasked a little later', async () => {
  const proxy = await startProxy((await privateRedis()).port);
  const [abandoned, waiting] = [await open(proxy.url), await open(proxy.url)];
  const watcher = await watching(waiting);
  proxy.halfOpen();
  const unanswered = waiting.stats('jobs').catch((error) => error);
  await expect(abandoned.stats('jobs', AbortSignal.timeout(50))).rejects.toThrow(StoreError);
  await expectWorking(abandoned);
  expect(await Promise.race([unanswered, 'waiting'])).toBe('waiting');

  expect(await unanswered).toBeInstanceOf(StoreError);
  await eventually(() => watcher.wakes).toBe(2);
  await expectWorking(waiting);
  await eventually(() => watcher.wakes).toBe(2 + OWN_SEND_WAKES);
});

test('with a frozen server, opening gives up and closing ends the calls under way', async () => {
  const server = await privateRedis();
  const adapter = await open(server.url);
  process.kill(server.pid, 'SIGSTOP');
  await expect(open(server.url, { signal: AbortSignal.timeout(100) })).rejects.toThrow(UnavailableError);
  const underWay = expect(adapter.stats('jobs')).rejects.toThrow(/closed/);
  await adapter.close();
  await underWay;
});
