import { newId } from '@ackord/core';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { bodies, labels, openQueue, record } from './open.ts';
import { startProxy } from './proxy.ts';
import { otherClient, startKestrel } from './servers.ts';

/** A server that gets the opens of one wave out of order. */
async function startRacing() {
  const server = await startKestrel({ maxOpen: 1 });
  let opens = 0;
  const proxy = await startProxy(server.port, (text) => (text.includes('/open') ? (opens++ * 3) % 5 : undefined));
  return { server, proxy };
}

describe.each(['stock=true', 'stock=false'])('when parallel opens race (%s)', (parameter) => {
  test('records come in the order of their sends, whatever their ids, senders and clocks', async () => {
    const { proxy } = await startRacing();
    const queues = [await openQueue(`${proxy.url}?${parameter}`), await openQueue(`${proxy.url}?${parameter}`)];
    const sent = labels(60);
    const dateNow = vi.spyOn(Date, 'now');
    onTestFinished(() => dateNow.mockRestore());
    for (const [index, body] of sent.entries()) {
      dateNow.mockReturnValue(1_700_000_000_000 - index * 1000);
      await queues[index % 2].send([record(body, { id: newId(Date.now()) })]);
    }
    dateNow.mockRestore();
    expect(bodies(await queues[0].drain({ max: 25 }))).toEqual(sent);
    expect(proxy.opened).toBeGreaterThan(20);
  });

  test('a peek and a rotation keep the order', async () => {
    const { server, proxy } = await startRacing();
    const queue = await openQueue(`${proxy.url}?${parameter}`);
    const sent = labels(30);
    await queue.send(sent);
    await queue.release(await queue.take({ max: 20 }));
    for (let turns = 0; turns < 3; turns++) await queue.putBack(await queue.take({ max: 10 }));
    const other = otherClient(server);
    for (const body of sent) expect(String(await other.get('q')).split('\t')[1]).toBe(body);
  });

  test('bare items, which have no stamp, keep their order too', async () => {
    const { server, proxy } = await startRacing();
    const queue = await openQueue(`${proxy.url}?${parameter}`);
    await queue.send(labels(20));
    await queue.drain();
    const sent = labels(30);
    await otherClient(server).set('q', ...sent);
    await queue.release(await queue.take({ max: 10 }));
    expect(bodies(await queue.drain()).map(atob)).toEqual(sent);
  });
});

test('on the bundled server, bare items keep their order even in a backlog of stamped ones', async () => {
  const { server, proxy } = await startRacing();
  const queue = await openQueue(proxy.url);
  const [stamped, bare] = [labels(20), labels(20, 'bare')];
  await queue.send(stamped);
  await otherClient(server).set('q', ...bare);
  expect(bodies(await queue.drain())).toEqual([...stamped, ...bare.map(btoa)]);
});
