import { RefusedError, StoreError, UnavailableError } from '@ackord/core';
import { describe, expect, test } from 'vitest';
import { bodies, labels, openQueue, record, token } from './open.ts';
import { startProxy } from './proxy.ts';
import { otherClient, startKestrel } from './servers.ts';

describe.each(['kestrel', 'kestrel+binary'])('%s:', (scheme) => {
  const setUp = async (options, parameters = '') => {
    const server = await startKestrel(options);
    const proxy = await startProxy(server.port);
    const queue = await openQueue(`${scheme}://127.0.0.1:${proxy.port}?${parameters}`);
    return { server, proxy, queue, other: otherClient(server) };
  };

  test('an ack whose connection broke confirms nothing, though another now holds an item', async () => {
    const { proxy, queue, other } = await setUp();
    await queue.send(['a', 'b']);
    const stale = await queue.take({ max: 1 });
    for (const link of proxy.links) link.cut();
    await expect.poll(() => other.count('q')).toBe(2);
    expect(bodies(await queue.take())).toEqual(['a', 'b']);
    expect(await queue.remove(stale)).toEqual(['lost']);
    expect(await queue.putBack(stale)).toEqual(['lost']);
    expect(await queue.stats()).toEqual({ ready: 0, delayed: 0, active: 2 });
  });

  test('a claim in which a connection breaks gives no item whose own is not known to be sound', async () => {
    const { proxy, queue, other } = await setUp();
    await queue.send(['a', 'b']);
    let first;
    proxy.onText = (text, link) => {
      if (!text.includes('q/open')) return undefined;
      first ??= link;
      if (link === first) return undefined;
      first.dropReply();
      link.cut();
      return 'drop';
    };
    await expect(queue.take()).rejects.toThrow(StoreError);
    await expect.poll(() => other.count('q')).toBe(2);
  });

  test('an ack that is cut off is unknown, and is not sent again', async () => {
    const { proxy, queue, other } = await setUp();
    await queue.send(['a']);
    const held = await queue.take();
    let closes = 0;
    proxy.onText = (text, link) => {
      if (!text.includes('q/close')) return undefined;
      closes++;
      link.cut();
      return 'drop';
    };
    expect(await queue.remove(held)).toEqual(['unknown']);
    expect(await queue.remove(held)).toEqual(['lost']);
    await expect.poll(() => other.count('q')).toBe(1);
    expect(closes).toBe(1);
  });

  test('a send whose reply is lost has an unknown fate, and is written once', async () => {
    const { proxy, queue, other } = await setUp();
    proxy.onText = (_, link) => {
      link.dropReply();
    };
    await expect(queue.send(['a'])).rejects.toThrow(StoreError);
    expect(await other.count('q')).toBe(1);
  });

  test('a send to a server that is down is known not to be stored', async () => {
    const server = await startKestrel();
    const queue = await openQueue(`${scheme}://${server.address}`);
    await server.close();
    await expect.poll(() => queue.send(['a']).catch((error) => error)).toBeInstanceOf(UnavailableError);
  });

  test('a record that is too large or finds the queue full is refused alone', async () => {
    const { queue } = await setUp({ queues: { q: { maxItems: 2, maxItemSize: 200 } } });
    const results = await queue.send(['a', 'x'.repeat(300), 'b', 'c']);
    expect(results.map(({ status }) => status)).toEqual(['stored', 'refused', 'stored', 'refused']);
    expect(results[1].error).toBeInstanceOf(RefusedError);
    expect(bodies(await queue.drain())).toEqual(['a', 'b']);
  });

  test('a put-back that is refused keeps its hold, and works when repeated', async () => {
    const { queue } = await setUp({ queues: { q: { maxItems: 1 } } });
    await queue.send(['a']);
    const held = await queue.take();
    await queue.send(['b']);
    expect(await queue.putBack(held)).toEqual(['unknown']);
    expect(bodies(await queue.drain())).toEqual(['b']);
    expect(await queue.putBack(held)).toBeUndefined();
    expect(bodies(await queue.drain())).toEqual(['a']);
  });

  test('a silent connection is dropped, and the next call gets a new one', async () => {
    const { proxy, queue } = await setUp({}, 'timeout=500ms');
    proxy.silent = true;
    await expect(queue.send(['a'])).rejects.toThrow(/silent/);
    proxy.silent = false;
    expect(await queue.send(['b'])).toBeUndefined();
  });
});

test('an ack and the claim that comes with it share one request, on the same connections', async () => {
  const proxy = await startProxy((await startKestrel()).port);
  const queue = await openQueue(proxy.url);
  await queue.send(labels(400));
  const turn = async (held) => (await Promise.all([queue.take({ max: 16 }), queue.remove(held)]))[0];
  let held = await turn(await queue.take({ max: 16 }));
  const opened = proxy.opened;
  proxy.requests.length = 0;
  for (let turns = 0; turns < 10; turns++) held = await turn(held);
  expect(proxy.requests.filter((line) => line.startsWith('get'))).toEqual(
    Array(160).fill('get q/close/open/lease=60000/proof'),
  );
  expect(proxy.opened).toBe(opened);
  await queue.remove(held);
  expect(await queue.stats()).toEqual({ ready: 400 - 12 * 16, delayed: 0, active: 0 });
});

test('no more than maxHeld are held, and a claim takes more once there is room', async () => {
  const proxy = await startProxy((await startKestrel()).port);
  const queue = await openQueue(`${proxy.url}?maxHeld=5&poolSize=1`);
  await queue.send(labels(20));
  const held = await queue.take();
  expect([held.length, await queue.take()]).toEqual([5, []]);
  await queue.remove(held.slice(0, 2));
  expect(bodies(await queue.take())).toEqual(['m5', 'm6']);
  expect(proxy.opened).toBe(6);
});

test('a watcher that has no room is not woken in a loop', async () => {
  const { url } = await startKestrel();
  const [queue, sender] = [await openQueue(`${url}?maxHeld=1`), await openQueue(url, { queue: 'other' })];
  const request = { claimId: '', max: 1, maxBytes: 1, lease: 60_000 };
  await queue.adapter.claim('other', request);
  await queue.send(['fills the room']);
  await queue.take();
  await sender.send(['waits']);
  const wakes = [];
  queue.adapter.watch('other', () => {
    wakes.push(performance.now());
    void queue.adapter.claim('other', request);
  });
  await expect.poll(() => wakes.length, { timeout: 10_000 }).toBeGreaterThan(3);
  expect(wakes[3] - wakes[0]).toBeGreaterThan(300);
});

test('sends share poolSize connections', async () => {
  const proxy = await startProxy((await startKestrel()).port);
  const { adapter } = await openQueue(`${proxy.url}?poolSize=3`);
  await Promise.all(labels(20).map((queue) => adapter.send(queue, [record('a')], token())));
  expect(proxy.opened).toBe(3);
});

test('the reconnect interval replaces connections, but never one that holds a message', async () => {
  const proxy = await startProxy((await startKestrel()).port);
  const queue = await openQueue(`${proxy.url}?reconnectInterval=100ms`);
  await queue.send(['a']);
  const held = await queue.take();
  await expect.poll(() => proxy.links.size, { timeout: 10_000 }).toBe(1);
  expect(await queue.stats()).toEqual({ ready: 0, delayed: 0, active: 1 });
  expect(await queue.remove(held)).toBeUndefined();
  await expect.poll(() => proxy.links.size, { timeout: 10_000 }).toBe(0);
});

test('a batch that is repeated is written again only where it was not confirmed', async () => {
  const server = await startKestrel();
  const { adapter, drain } = await openQueue(server.url);
  const [batch, same] = [[record('a'), record('b')], token()];
  await adapter.send('q', batch, same);
  await adapter.send('q', batch, same);
  expect(bodies(await drain())).toEqual(['a', 'b']);
});

test('an ack does not wait for a claim that hangs', async () => {
  const proxy = await startProxy((await startKestrel()).port);
  const queue = await openQueue(`${proxy.url}?timeout=60s`);
  await queue.send(['a']);
  const [{ receipt }] = await queue.take();
  await new Promise((resolve) => {
    proxy.onText = (text) => {
      if (!text.includes('/open')) return undefined;
      resolve();
      return 'drop';
    };
    queue.take().catch(() => {});
  });
  const statuses = await queue.adapter.settle('q', [{ kind: 'remove', receipt }]);
  expect(statuses?.[0] ?? 'done').toBe('done');
});
