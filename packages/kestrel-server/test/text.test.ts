import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { crashImage, freezeTime, journalFiles, numbered, setOf, settle, start, tempFolder, until } from './harness.ts';

describe('requests', () => {
  test.each([
    ['get a b', 'END\r\n'],
    ['get q/t=-5', 'END\r\n'],
    ['get a.b/close', 'END\r\n'],
    ['delete absent', 'DELETED\r\n'],
    ['monitor q', 'CLIENT_ERROR\r\n'],
    ['confirm q -1', 'ERROR\r\n'],
    ['flush_all_expired', '0\r\n'],
    ['status WriteAvoid', 'END\r\n'],
  ])('%s keeps the connection', async (request, reply) => {
    const client = await (await start()).client();
    expect(await client.send(`${request}\r\nstatus\r\n`).read(reply.length)).toBe(reply);
    expect(await client.line()).toMatch(/^(UP|WRITEAVOID)$/);
  });

  test.each([
    ['get  q', 'CLIENT_ERROR\r\n'],
    ['get q/peek/abort', 'CLIENT_ERROR\r\n'],
    ['get q/open/lease=0', 'CLIENT_ERROR\r\n'],
    ['get q/open/lease=soon', 'CLIENT_ERROR\r\n'],
    ['constructor', 'CLIENT_ERROR\r\n'],
    ['get q/t=x', ''],
    ['get a.b', ''],
    ['set q 0 0', ''],
    ['set q 0 0 -1', ''],
    ['monitor q x', ''],
    ['confirm q 1.5', ''],
  ])('%s ends the connection, after the replies before it', async (request, reply) => {
    const client = await (await start()).client();
    await client.send(`${setOf('other', 'a')}${request}\r\nversion\r\n`).closed;
    expect(client.received).toBe(`STORED\r\n${reply}`);
  });

  test('a client that half-closes gets every reply', async () => {
    const client = await (await start()).client();
    await client.send(`${setOf('q', '')}get q\r\n`).end();
    expect(client.received).toBe('STORED\r\nVALUE q 0 0\r\n\r\nEND\r\n');
  });

  test('expiry times from a million up are Unix seconds', async () => {
    const client = await (await start()).client();
    await client.set('q', 'past', 1_000_000);
    await client.set('q', 'relative', 999_999);
    await client.set('q', 'absolute', Math.floor(Date.now() / 1000) + 3600);
    expect(await client.drain('q')).toEqual(['relative', 'absolute']);
  });
});

describe('open reads', () => {
  test('those of a closed connection come back last first, as in Kestrel', async () => {
    const server = await start();
    const [holder, client] = [await server.client(), await server.client()];
    await holder.setAll('q', ['a', 'b', 'c']);
    await holder.getAll('q/open', 3);
    await holder.end();
    expect(await client.drain('q')).toEqual(['c', 'b', 'a']);
  });

  test('one too many is an error', async () => {
    const client = await (await start({ maxOpen: 2 })).client();
    await client.setAll('q', ['a', 'b', 'c']);
    await client.getAll('q/open', 2);
    expect(await client.ask('get q/open')).toBe('ERROR');
  });

  test('a close that comes after the open timeout confirms nothing else', async () => {
    freezeTime();
    const server = await start({ defaults: { openTransactionTimeout: '1s' } });
    const [late, other] = [await server.client(), await server.client()];
    await late.setAll('q', ['a', 'b']);
    await late.get('q/open');
    vi.advanceTimersByTime(600);
    await late.get('q/open');
    vi.advanceTimersByTime(600);
    expect(await other.get('q/open')).toBe('a');
    await late.get('q/close');
    expect(await other.stats('q')).toMatchObject({ items: 0, open_transactions: 2 });
  });
});

describe('waiting', () => {
  test('a waiting peek does not use up the wake-up', async () => {
    const server = await start();
    const [peeker, reader, writer] = [await server.client(), await server.client(), await server.client()];
    const peeked = peeker.get('q/peek/t=60000');
    await settle(writer);
    const read = reader.get('q/t=60000');
    await settle(writer);
    await writer.set('q', 'a');
    expect([await peeked, await read]).toEqual(['a', 'a']);
  });

  test('a waiter goes before a get that is pipelined behind the set', async () => {
    const server = await start();
    const [waiter, writer] = [await server.client(), await server.client()];
    const read = waiter.get('q/t=60000');
    await settle(writer);
    expect(await writer.send(`${setOf('q', 'a')}get q\r\n`).read(13)).toBe('STORED\r\nEND\r\n');
    expect(await read).toBe('a');
  });

  test('monitor streams items as they come, until its time is up', async () => {
    freezeTime();
    const server = await start();
    const [monitor, writer] = [await server.client(), await server.client()];
    monitor.send('monitor q 2147483647 2\r\nmonitor q 3\r\n');
    for (const item of ['a', 'b', undefined, 'c']) {
      if (item) await writer.set('q', item);
      expect((await monitor.value())?.item).toBe(item);
    }
    await settle(writer);
    vi.advanceTimersByTime(3000);
    expect(await monitor.value()).toBeUndefined();
    expect(await monitor.ask('confirm q 3')).toBe('END');
  });

  test('going quiescent dismisses waiters, and the status outlasts a restart', async () => {
    const server = await start();
    const [waiter, admin] = [await server.client(), await server.client()];
    const read = waiter.get('q/t=60000');
    await settle(admin);
    await admin.ask('status quiescent');
    expect(await read).toBeUndefined();
    const again = await start({ data: crashImage(server.data) });
    expect(await (await again.client()).ask('status')).toBe('QUIESCENT');
  });
});

describe('limits', () => {
  test('a line over 64 KiB is refused before it ends', async () => {
    const server = await start();
    const client = await server.client();
    expect(await client.ask(`get q ${'x'.repeat(65_536 - 8)}`)).toBe('END');
    await client.send('x'.repeat(65_536)).closed;
    expect(client.received).toBe('CLIENT_ERROR\r\n');
  });

  test('32 MiB is stored; a byte more is refused before it is sent, and then skipped', async () => {
    const client = await (await start({ defaults: { syncJournal: 'never' } })).client();
    const item = '0123456789abcdef'.repeat(2 * 2 ** 20);
    expect(await client.set('q', item)).toBe('STORED');
    expect(await client.ask(`set q 0 0 ${item.length + 1}`)).toBe('NOT_STORED');
    client.send(`${item}x\r\n`);
    expect((await client.get('q')) === item).toBe(true);
    expect(await client.get('q')).toBeUndefined();
  });

  test.each([
    ['gets', 'get q/open\r\n'.repeat(100)],
    ['a monitor', 'monitor q 600 100\r\n'],
  ])('a client that does not read is served no further until it does: %s', async (_, requests) => {
    const server = await start({ defaults: { syncJournal: 'never' } });
    const [slow, other] = [await server.client(), await server.client()];
    const items = numbered(100, 400_000);
    await other.setAll('q', items);
    slow.send(requests).socket.pause();
    for (let turn = 0; turn < 100; turn++) await settle(other);
    expect((await other.stats('q')).items).toBeGreaterThan(40);
    slow.socket.resume();
    for (const item of items) expect((await slow.value()).item === item).toBe(true);
  });

  test('a thousand waiting connections are each served once', async () => {
    const server = await start();
    const writer = await server.client();
    const waiters = [];
    while (waiters.length < 1000) waiters.push(...(await Promise.all(Array.from({ length: 100 }, server.client))));
    const reads = waiters.map((waiter) => waiter.get('q/open/t=60000'));
    await until(async () => (await writer.stats('q')).waiters === 1000);
    await writer.setAll('q', numbered(1000));
    expect((await Promise.all(reads)).sort()).toEqual(numbered(1000).sort());
  });
});

describe('names', () => {
  test.each(['..', '../escape', '/tmp/escape', '.ackord', 'a\0b', 'q~~1', 'q.1', 'é'.repeat(128)])(
    '%j reaches no file',
    async (name) => {
      const outer = tempFolder();
      const server = await start({ data: join(outer, 'data') });
      const client = await server.client();
      await client.send(`delete ${name}\r\nflush ${name}\r\n${setOf(name, 'a')}`).closed;
      expect(client.received).toBe('DELETED\r\nEND\r\n');
      expect([fs.readdirSync(outer), fs.readdirSync(server.data)]).toEqual([['data'], ['.ackord']]);
    },
  );

  test('a link in the folder is not followed', async () => {
    const [data, outside] = [tempFolder(), join(tempFolder(), 'file')];
    fs.writeFileSync(outside, 'mine');
    fs.symlinkSync(outside, join(data, 'q'));
    const server = await start({ data });
    const client = await server.client();
    expect(await client.set('q', 'a')).toBe('NOT_STORED');
    await client.ask('delete q');
    expect(fs.readFileSync(outside, 'utf8')).toBe('mine');
    expect(server.logs[0]).toMatch(/Ignored .*q, which is not a journal file/);
  });

  test.each(['__proto__', 'caf\xc3\xa9', 'n'.repeat(236), 'n'.repeat(255)])(
    'name %# rotates, packs and recovers',
    async (name) => {
      const server = await start({ defaults: { maxMemorySize: 100, maxJournalSize: 300 } });
      const client = await server.client();
      const items = numbered(20, 50);
      for (const item of items) await client.set(name, item);
      await client.getAll(name, 15);
      await until(async () => (await client.stats(name)).journal_rewrites > 0);
      await server.stop();
      const again = await (await start({ data: server.data })).client();
      expect(await again.drain(name)).toEqual(items.slice(15));
      await again.ask(`delete ${name}`);
      expect(journalFiles(server.data)).toEqual([]);
    },
  );
});
