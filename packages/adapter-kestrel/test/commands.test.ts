import { expect, test } from 'vitest';
import { openQueue, record } from './open.ts';
import { startProxy } from './proxy.ts';
import { startKestrel } from './servers.ts';

const COMMON = [
  'get q/abort',
  'get q/close',
  'get q/close/open',
  'get q/open',
  'get q/peek',
  'set q 0 0 n',
  'stats',
  'version',
];
const STOCK = [...COMMON, 'dump_stats', 'flush q', 'get q/t=n/peek'];

test.each([
  ['the bundled server with the stock setting', '', 'stock=true', STOCK],
  ['a server that says it is stock Kestrel', '2.4.1', '', STOCK],
  ['any other server', '0.2.0', '', [...COMMON, 'get q']],
])('%s is sent only the commands that it is known to have', async (_, version, parameters, commands) => {
  const proxy = await startProxy((await startKestrel({ maxOpen: 1 })).port);
  proxy.version = version;
  const queue = await openQueue(`${proxy.url}?${parameters}`);
  const { adapter } = queue;
  expect(adapter.capabilities).toEqual({ bare: true, lapses: false });
  adapter.watch('q', () => {});
  await queue.send(['a', 'b', 'c', record('d', { delay: 1 }), record('e', { delay: 60_000 })]);
  const [a, b] = await queue.take({ max: 2 });
  await adapter.renew('q', [a.receipt], 60_000);
  await adapter.renew('q', [a.receipt], 5000);
  const [[c]] = await Promise.all([queue.take({ max: 1 }), queue.remove([a])]);
  await queue.putBack([b], { delay: 1 });
  await queue.release([c]);
  await expect.poll(() => queue.drain().then(queue.stats), { timeout: 10_000 }).toMatchObject({ delayed: 1 });
  await queue.release(await queue.take({ includeDelayed: true }));
  expect(await adapter.queues()).toEqual(['q']);
  await adapter.diagnose();
  expect(await adapter.purge('q')).toBe(1);
  expect(await queue.stats()).toEqual({ ready: 0, delayed: 0, active: 0 });

  const shapes = proxy.requests.map((line) =>
    line
      .replace(/^dump_stats( [\w:-]+)*$/, 'dump_stats')
      .replace(/^(get|set|flush) [\w:-]+/, '$1 q')
      .replace(/(0 0 |t=)\d+/, '$1n'),
  );
  expect(new Set(shapes)).toEqual(new Set(commands));
});
