import { inspect } from 'node:util';
import { manualClock, RefusedError, UnavailableError, UsageError } from '@ackord/core';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { freePort } from '../../../test/servers/index.ts';
import { kestrel } from '../src/index.ts';
import { settingsOf } from '../src/settings.ts';
import { bodies, openQueue } from './open.ts';
import { startProxy } from './proxy.ts';
import { startKestrel } from './servers.ts';

describe('settings', () => {
  const hosts = [
    { host: 'a', port: 22133 },
    { host: 'b.example', port: 2 },
    { host: '::1', port: 3 },
  ];

  test.each([
    'kestrel://a,b.example:2,[::1]:3',
    'KESTREL://a,b.example:2,[::1]:3/\n',
    { hosts: ' a  b.example:2 [::1]:3' },
    { hosts: 'a, b.example:2, [::1]:3' },
    { hosts: ['a:22133', 'b.example:2', '[::1]:3'] },
  ])('%j names three hosts', (source) => {
    expect(settingsOf(source)).toEqual({
      hosts,
      protocol: 'text',
      login: undefined,
      poolSize: 4,
      maxHeld: 2048,
      reconnectInterval: 300_000,
      timeout: 5000,
      stock: false,
    });
  });

  test('a URL carries a login and every parameter', () => {
    const url = 'kestrel+binary://:p%40ss:w@rd@a?poolSize=2&maxHeld=9&reconnectInterval=1m&timeout=800&stock=true';
    expect(settingsOf(url)).toMatchObject({
      protocol: 'binary',
      login: { username: 'ackord', password: 'p@ss:w@rd' },
      poolSize: 2,
      maxHeld: 9,
      reconnectInterval: 60_000,
      timeout: 800,
      stock: true,
    });
  });

  test.each([
    ['kestrel://', /at least one host/],
    ['kestrel+binary://:secret@', /at least one host/],
    [{ hosts: [] }, /at least one host/],
    [{ hosts: [22133] }, /at least one host/],
    [undefined, /must be an object/],
    ['kestrel://a:0', /port from 1 to 65535/],
    ['kestrel+binary://app:secret', /host number 1/],
    ['kestrel://a,A:22133', /listed twice/],
    ['kestrel://a/queue', /no path/],
    ['kestrel+binary://app:sec/secret@a', /percent-encoded/],
    ['kestrel+binary://app:sec?secret@a', /percent-encoded/],
    ['kestrel+binary://app:secret%@a', /%25/],
    ['kestrel://app:secret@a', /kestrel\+binary/],
    ['kestrel+binary://secret@a', /needs a password/],
    ['kestrel://a?poolsize=2', /Did you mean "poolSize"/],
    ['kestrel://a?hosts=b', /not an option/],
    ['kestrel://a?poolSize=0', /poolSize must be an integer/],
    ['kestrel://a?stock=yes', /stock must be true or false/],
    ['kestrel://a?reconnectInterval=soon', /reconnectInterval must be/],
    [{ hosts: 'a', protocol: 'thrift' }, /protocol must be/],
  ])('%j is refused', (source, message) => {
    expect(() => kestrel(source)).toThrow(UsageError);
    expect(() => kestrel(source)).toThrow(message);
    expect(() => kestrel(source)).not.toThrow(/secret/);
  });
});

describe('connecting', () => {
  test.each(['kestrel', 'kestrel+binary'])('%s: fails if no server can be reached, naming each', async (scheme) => {
    const addresses = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const error = await openQueue(`${scheme}://${addresses}`).catch((error) => error);
    expect(error).toBeInstanceOf(UnavailableError);
    for (const address of addresses) expect(error.message).toContain(address);
  });

  test('gives up on a silent server when its signal aborts, and leaves nothing open', async () => {
    const controller = new AbortController();
    const proxy = await startProxy((await startKestrel()).port, () => {
      controller.abort();
      return 'drop';
    });
    await expect(openQueue(proxy.url, { signal: controller.signal })).rejects.toThrow(UnavailableError);
    await expect.poll(() => proxy.links.size).toBe(0);
  });

  test.each([
    ['a wrong password', 'kestrel+binary://app:wrong-secret@'],
    ["no password, though memjs's variables have the right one", 'kestrel+binary://'],
    ['the text protocol', 'kestrel://'],
  ])('a server with a password refuses %s', async (_, start) => {
    const server = await startKestrel({ password: 'right-secret' });
    vi.stubEnv('MEMCACHE_USERNAME', 'app').stubEnv('MEMCACHE_PASSWORD', 'right-secret');
    onTestFinished(() => vi.unstubAllEnvs());
    const error = await openQueue(start + server.address).catch((error) => error);
    expect(error).toBeInstanceOf(RefusedError);
    expect(error.message).toContain('password');
    expect(inspect(error, { depth: 9 })).not.toContain('secret');
  });

  test('both protocols see the same queues', async () => {
    const { address, url } = await startKestrel();
    await (await openQueue({ hosts: address, protocol: 'binary' })).send(['a']);
    expect(bodies(await (await openQueue(url)).drain())).toEqual(['a']);
  });
});

describe('diagnose', () => {
  const levels = (findings) => findings.map(({ check, level }) => `${check} ${level}`);

  test('finds nothing wrong with the bundled server', async () => {
    const { adapter } = await openQueue((await startKestrel()).url);
    expect(levels(await adapter.diagnose())).toEqual(['server ok', 'leases ok', 'clock ok', 'eviction ok']);
  });

  test('reports a server that is down, missing leases, a skewed clock and dropped messages', async () => {
    const server = await startKestrel({ queues: { q: { maxItems: 1, discardOldWhenFull: true } } });
    const clock = manualClock(Date.now() + 600_000);
    const queue = await openQueue(`${server.url},127.0.0.1:${await freePort()}`, { clock });
    await queue.send(['a', 'b']);
    expect(levels(await queue.adapter.diagnose())).toEqual([
      'server ok',
      'leases warning',
      'clock warning',
      'eviction error',
      'server error',
    ]);
  });
});
