import memjs from 'memjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { freezeTime, start } from './harness.ts';
import { binaryRequest } from './wire.ts';

function memjsClient(server, options = {}) {
  const client = memjs.Client.create(`127.0.0.1:${server.port}`, {
    timeout: 20,
    retries: 0,
    logger: { log() {} },
    ...options,
  });
  onTestFinished(() => client.close());
  return client;
}

const statsOf = (client, key) =>
  new Promise((resolve) => client.statsWithKey(key, (_error, _server, stats) => resolve(stats)));

async function exchange(client, request) {
  const header = Buffer.from(await client.send(binaryRequest(request).toString('latin1')).read(24), 'latin1');
  const body = await client.read(header.readUInt32BE(8));
  return { opcode: header[1], status: header.readUInt16BE(6), opaque: header.readUInt32BE(12), body };
}

describe('memjs', () => {
  test('shares queues with text clients, and a miss is null', async () => {
    const server = await start();
    const [binary, text] = [memjsClient(server), await server.client()];
    await Promise.all([binary.set('q', Buffer.from([0, 10, 255])), binary.set('q', '')]);
    expect(await text.get('q')).toBe('\0\n\xff');
    expect((await binary.get('q')).value).toEqual(Buffer.alloc(0));
    const waiting = binary.get('q/t=15000');
    await text.set('q', 'late');
    expect(String((await waiting).value)).toBe('late');
    expect((await binary.get('q')).value).toBeNull();
  });

  test('opens, closes, and finds lapses in the flags', async () => {
    const server = await start();
    const [binary, text] = [memjsClient(server), await server.client()];
    await text.set('q', 'a');
    await text.get('q/open');
    await text.end();
    expect((await binary.get('q/open/lease=60000')).flags.readUInt32BE()).toBe(1);
    await binary.get('q/close');
    const fields = (await statsOf(binary, 'dump_stats q')).queue_q.split(' ');
    expect(fields).toEqual(expect.arrayContaining(['items=0', 'open_transactions=0', 'transactions=2']));
  });

  test('flushes one queue or all, deletes, and reports', async () => {
    const binary = memjsClient(await start());
    for (const name of ['a', 'b', 'c']) await binary.set(name, 'item');
    await binary.delete('a/flush');
    await binary.delete('b');
    const stats = await statsOf(binary, '');
    expect(stats).toMatchObject({ version: '2.4.8-ackord', queue_a_items: '0', queue_c_items: '1', curr_items: '1' });
    expect(Object.keys(await statsOf(binary, 'dump_stats'))).toEqual(['queue_a', 'queue_c']);
    expect(Object.keys(await statsOf(binary, 'dump_stats b c'))).toEqual(['queue_c']);
    await binary.flush();
    expect((await binary.get('c')).value).toBeNull();
  });

  test('is told when a queue is full or an item too large, and carries on', async () => {
    const binary = memjsClient(await start({ defaults: { maxItems: 1, maxItemSize: 10_000 } }));
    await expect(binary.set('q', 'x'.repeat(200_000))).rejects.toThrow('Value too large');
    await binary.set('q', 'a');
    await expect(binary.set('q', 'b')).rejects.toThrow('Item not stored');
    expect(String((await binary.get('q')).value)).toBe('a');
  });
});

test('noop, version, an unknown opcode and quit', async () => {
  const client = await (await start()).client();
  expect(await exchange(client, { opcode: 0x0a, opaque: 0xfedcba98 })).toEqual({
    opcode: 0x0a,
    status: 0,
    opaque: 0xfedcba98,
    body: '',
  });
  expect((await exchange(client, { opcode: 0x0b })).body).toContain('ackord');
  expect((await exchange(client, { opcode: 0x05, key: 'q' })).status).toBe(0x81);
  expect((await exchange(client, { opcode: 0x07 })).status).toBe(0);
  await client.closed;
});

test('STAT with an unknown key is refused with the reason', async () => {
  const client = await (await start()).client();
  expect(await exchange(client, { opcode: 0x10, key: 'slabs' })).toMatchObject({
    status: 4,
    body: 'STAT takes no key, or dump_stats',
  });
  await client.closed;
});

test.each(['a b', 'a\r\nSTAT', '../q', ''])('the name %j is refused with the reason', async (key) => {
  const client = await (await start()).client();
  expect(await exchange(client, { opcode: 0x01, key, expiry: 0 })).toMatchObject({
    status: 4,
    body: 'illegal queue name',
  });
  await client.closed;
});

describe('with a password', () => {
  const password = 'pä:ss word';

  test('memjs gets in with it, and not without', async () => {
    const server = await start({ password });
    const wrong = memjsClient(server, { username: 'app', password: 'guess' });
    await expect(wrong.set('q', 'a')).rejects.toBe('Memcached server authentication failed!');
    const right = memjsClient(server, { username: 'app', password });
    await right.set('q', 'b');
    expect(String((await right.get('q')).value)).toBe('b');
  });

  test.each([0x00, 0x01, 0x04, 0x08, 0x0a, 0x0b, 0x10, 0x21])('opcode %i is not served without it', async (opcode) => {
    const client = await (await start({ password })).client();
    expect((await exchange(client, { opcode, key: 'PLAIN', expiry: 0 })).status).toBe(0x20);
    await client.closed;
  });

  test('nor is the text protocol', async () => {
    const client = await (await start({ password })).client();
    await client.send('shutdown\r\n').closed;
    expect(client.received).toMatch(/^CLIENT_ERROR a password is required/);
  });

  test('a client has ten seconds to give it', async () => {
    freezeTime();
    const server = await start({ password });
    const [silent, trusted] = [await server.client(), await server.client()];
    await exchange(trusted, { opcode: 0x21, key: 'PLAIN', value: Buffer.from(`\0app\0${password}`) });
    vi.advanceTimersByTime(10_000);
    await silent.closed;
    expect((await exchange(trusted, { opcode: 0x0a })).status).toBe(0);
  });
});
