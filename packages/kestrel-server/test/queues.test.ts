import fs from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { crashImage, freezeTime, journalFiles, numbered, settle, spyOn, start } from './harness.ts';

describe('fanout', () => {
  test('a child gets later sets, outlasts a crash while empty, and stops when deleted', async () => {
    const first = await start();
    const before = await first.client();
    await before.set('q', 'early');
    await before.get('q+child');
    const client = await (await start({ data: crashImage(first.data) })).client();
    await client.set('q', 'copied');
    expect(await client.drain('q+child')).toEqual(['copied']);
    await client.ask('delete q+child');
    await client.set('q', 'late');
    expect([await client.drain('q+child'), await client.drain('q')]).toEqual([[], ['early', 'copied', 'late']]);
  });

  test("a child inherits its parent's settings, and its own limit does not refuse the set", async () => {
    const client = await (await start({ queues: { q: { maxItems: 2 }, 'q+small': { maxItems: 1 } } })).client();
    await client.getAll('q+small', 1);
    await client.getAll('q+plain', 1);
    expect(await client.setAll('q', ['a', 'b', 'c'])).toEqual(['STORED', 'STORED', 'NOT_STORED']);
    expect([await client.drain('q+small'), await client.drain('q+plain')]).toEqual([['a'], ['a', 'b']]);
    expect(await client.send('dump_stats q\r\n').readThrough('END\r\n')).toContain('children=q+small,q+plain\r\n');
  });

  test('an alias is stored only if every destination takes it', async () => {
    const client = await (await start({ aliases: { all: ['a', 'b'] }, queues: { a: { maxItems: 1 } } })).client();
    expect(await client.setAll('all', ['1', '2'])).toEqual(['STORED', 'NOT_STORED']);
    expect(await client.drain('b')).toEqual(['1', '2']);
    expect(await client.stats('all')).toEqual({ put_items: 2, put_bytes: 2 });
  });
});

describe('limits', () => {
  test('pipelined sets discard just as single ones do', async () => {
    const client = await (await start({ defaults: { maxSize: 5, discardOldWhenFull: true } })).client();
    const items = ['aa', 'bb', 'cc', 'dddddd', 'e', 'ff', 'ggg'];
    await client.setAll('together', items);
    for (const item of items) await client.set('apart', item);
    for (const name of ['together', 'apart']) {
      expect((await client.stats(name)).discarded).toBe(4);
      expect(await client.drain(name)).toEqual(['e', 'ff', 'ggg']);
    }
  });

  test('a queue with no journal writes no file, but keeps one that it already has', async () => {
    const first = await start();
    await (await first.client()).set('old', 'kept');
    const server = await start({ data: crashImage(first.data), defaults: { keepJournal: false } });
    const client = await server.client();
    await client.setAll('q', ['a', 'b']);
    expect(journalFiles(server.data)).toEqual(['old']);
    expect([await client.drain('q'), await client.drain('old')]).toEqual([['a', 'b'], ['kept']]);
  });

  test('memory is bounded over all queues, even when every head is looked at', async () => {
    const client = await (await start({ maxMemory: '100KiB', defaults: { syncJournal: 'never' } })).client();
    const items = numbered(3, 30_000);
    const names = numbered(20);
    for (const name of names) await client.setAll(name, items);
    let inMemory = 0;
    for (const name of names) expect(await client.get(`${name}/peek`)).toBe(items[0]);
    for (const name of names) inMemory += (await client.stats(name)).mem_bytes;
    expect(inMemory).toBeLessThanOrEqual(100 * 1024);
    for (const name of names) expect(await client.drain(name)).toEqual(items);
  });

  test('thousands of queues keep few files open, and idle ones none', async () => {
    freezeTime();
    const server = await start({ defaults: { syncJournal: 'never' } });
    const client = await server.client();
    const [opened, closed] = [spyOn(fs, 'openSync'), spyOn(fs, 'close')];
    const names = numbered(2000);
    client.send(names.map((name) => `get idle${name}/peek\r\nset ${name} 0 0 1\r\na\r\n`).join(''));
    await client.read(2000 * 'END\r\nSTORED\r\n'.length);
    expect(journalFiles(server.data)).toHaveLength(2000);
    expect(opened.mock.calls.length - closed.mock.calls.length).toBe(128);
    vi.advanceTimersByTime(2000);
    expect(closed).toHaveBeenCalledTimes(2000);
    for (const name of names) client.send(`delete ${name}\r\n`);
    await client.read(2000 * 'DELETED\r\n'.length);
  });
});

describe('expiry', () => {
  test('maxAge moves a backlog on disk to expireToQueue, in order and for good', async () => {
    freezeTime();
    const options = { queues: { wait: { maxAge: '5s', expireToQueue: 'ready', maxMemorySize: 1000 } } };
    const server = await start(options);
    const client = await server.client();
    const items = numbered(500, 100);
    await client.setAll('wait', items);
    vi.advanceTimersByTime(4000);
    expect(await client.get('ready')).toBeUndefined();
    vi.advanceTimersByTime(2000);
    expect(await client.stats('wait')).toMatchObject({ items: 0, expired_items: 500, open_transactions: 0 });
    const again = await (await start({ ...options, data: crashImage(server.data) })).client();
    expect([await again.drain('wait'), await again.drain('ready')]).toEqual([[], items]);
  });

  test('queues may expire into each other', async () => {
    freezeTime();
    const queues = { a: { maxAge: 100, expireToQueue: 'b' }, b: { maxAge: 100, expireToQueue: 'a' } };
    const client = await (await start({ queues })).client();
    await client.set('a', '1');
    await client.set('b', '2');
    vi.advanceTimersByTime(1000);
    expect([...(await client.drain('a')), ...(await client.drain('b'))].sort()).toEqual(['1', '2']);
  });

  test('maxExpireSweep limits a sweep, but an expired item is never served', async () => {
    freezeTime();
    const client = await (await start({ defaults: { maxExpireSweep: 1, maxAge: 100 } })).client();
    await client.setAll('q', ['a', 'b', 'c']);
    vi.advanceTimersByTime(200);
    expect(await client.ask('flush_expired q')).toBe('1');
    expect(await client.get('q')).toBeUndefined();
  });

  test('maxQueueAge deletes a queue only once it holds nothing, open reads included', async () => {
    freezeTime();
    const server = await start({ defaults: { maxQueueAge: '1s' } });
    const client = await server.client();
    await client.set('q', 'a');
    await client.get('q/open');
    vi.advanceTimersByTime(3000);
    expect((await client.stats('q')).open_transactions).toBe(1);
    await client.get('q/close');
    vi.advanceTimersByTime(1000);
    await settle(client);
    expect([await client.stats('q'), journalFiles(server.data)]).toEqual([{}, []]);
  });
});
