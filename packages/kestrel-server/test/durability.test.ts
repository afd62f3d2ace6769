import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import {
  Client,
  crashImage,
  folderSize,
  freezeTime,
  journalFiles,
  numbered,
  run,
  setOf,
  settle,
  spyOn,
  start,
  tempFolder,
  until,
} from './harness.ts';

const failure = (code) => Object.assign(new Error(code), { code });

describe('fsync', () => {
  test('STORED waits for it, later requests run meanwhile, and waiting writers share the next one', async () => {
    const server = await start();
    const [first, probe, ...others] = await Promise.all(Array.from({ length: 12 }, server.client));
    const sync = spyOn(fs, 'fdatasync').mockImplementationOnce(() => {});
    first.send(`${setOf('q', 'a')}get q/open\r\n`);
    await until(() => sync.mock.calls.length === 1);
    const stored = others.map((client) => client.setAll('q', numbered(100)));
    await until(async () => (await probe.stats('q')).items === 1000);
    expect((await probe.stats('q')).open_transactions).toBe(1);
    expect([first, ...others].map((client) => client.received).join('')).toBe('');
    sync.mock.calls[0][1](null);
    expect([await first.line(), (await first.value()).item]).toEqual(['STORED', 'a']);
    expect(new Set((await Promise.all(stored)).flat())).toEqual(new Set(['STORED']));
    expect(sync).toHaveBeenCalledTimes(2);
  });

  test('sets that arrive together share one, though they take several writes', async () => {
    const client = await (await start()).client();
    await client.set('q', 'first');
    const [write, sync] = [spyOn(fs, 'writevSync'), spyOn(fs, 'fdatasync')];
    expect(await client.setAll('q', numbered(100))).toEqual(Array(100).fill('STORED'));
    expect(write.mock.calls.length).toBeGreaterThan(1);
    expect(sync).toHaveBeenCalledTimes(1);
  });

  test("STORED waits for a fanout child's too", async () => {
    const server = await start({ queues: { q: { fanoutOnly: true } } });
    const [client, probe] = [await server.client(), await server.client()];
    await client.get('q+child');
    const sync = spyOn(fs, 'fdatasync').mockImplementationOnce(() => {});
    client.send(setOf('q', 'a'));
    await settle(probe);
    expect(client.received).toBe('');
    sync.mock.calls[0][1](null);
    expect(await client.line()).toBe('STORED');
  });

  test('with a period, STORED follows the write and fsync follows later', async () => {
    freezeTime();
    const server = await start({ defaults: { syncJournal: '100ms' } });
    const sync = spyOn(fs, 'fdatasync');
    await (await server.client()).set('q', 'a');
    expect([folderSize(server.data), sync.mock.calls.length]).toEqual([22, 0]);
    vi.advanceTimersByTime(100);
    expect(sync).toHaveBeenCalledTimes(1);
  });

  test('if it fails, the writer is cut off without an answer, and the journal is written anew', async () => {
    const server = await start();
    const [writer, other] = [await server.client(), await server.client()];
    await writer.set('q', 'stored');
    spyOn(fs, 'fdatasync').mockImplementationOnce((_fd, done) => done(failure('EIO')));
    await writer.send(setOf('q', 'unknown')).closed;
    expect(writer.received).toBe('');
    await until(async () => (await other.set('q', 'later')) === 'STORED');
    expect((await other.stats('q')).journal_rewrites).toBe(1);
    const again = await (await start({ data: crashImage(server.data) })).client();
    expect(await again.drain('q')).toEqual(['stored', 'unknown', 'later']);
    expect(server.logs).toEqual(['Cannot sync queue q: EIO']);
  });
});

describe('a full disk', () => {
  test('gives NOT_STORED, leaves no part of the item, lets readers drain, and takes sets again', async () => {
    const data = tempFolder();
    // The limit on a file's size fails a write halfway, just as a full disk does.
    const server = run(['--port', '0', '--data', data], { shell: 'ulimit -f 400', env: { TSX_DISABLE_CACHE: '1' } });
    const client = await Client.to(await server.port());
    const items = numbered(500, 1000);
    let stored = 0;
    while ((await client.set('q', items[stored])) === 'STORED') stored++;
    expect(folderSize(data)).toBe(stored * 1021);
    expect(await client.getAll('q/close/open', stored + 1)).toEqual([...items.slice(0, stored), undefined]);
    await until(async () => (await client.set('q', items[0])) === 'STORED');
    server.child.kill('SIGKILL');
    await server.exited;
    expect(server.output.stderr).toContain('Cannot write queue q: EFBIG');
    const again = await start({ data });
    expect([await (await again.client()).drain('q'), again.logs]).toEqual([[items[0]], []]);
  });

  test('discards and expires nothing that it cannot replace, and writes held-up reads later', async () => {
    freezeTime();
    const queues = { ring: { maxItems: 1, discardOldWhenFull: true }, wait: { expireToQueue: 'ready' } };
    const server = await start({ queues });
    const client = await server.client();
    await client.set('ring', 'old');
    await client.set('wait', 'due', 1);
    await client.setAll('q', ['a', 'b', 'c']);
    const write = spyOn(fs, 'writevSync').mockImplementation(() => {
      throw failure('ENOSPC');
    });
    expect([await client.set('ring', 'new'), await client.get('q')]).toEqual(['NOT_STORED', 'a']);
    vi.advanceTimersByTime(2000);
    expect([await client.get('wait'), await client.get('ready')]).toEqual([undefined, undefined]);
    write.mockRestore();
    vi.advanceTimersByTime(1000);
    await settle(client);
    const again = await (await start({ queues, data: crashImage(server.data) })).client();
    const left = [];
    for (const name of ['ring', 'wait', 'ready', 'q']) left.push(await again.drain(name));
    expect(left).toEqual([['old'], [], ['due'], ['b', 'c']]);
  });
});

describe('packing', () => {
  const small = { maxMemorySize: '16KiB', maxJournalSize: '64KiB', syncJournal: 'never' };

  test('a queue that stays behind keeps its order and a bounded journal', async () => {
    const server = await start({ defaults: small });
    const client = await server.client();
    await client.setAll('q', numbered(200, 1000));
    const backlog = folderSize(server.data);
    for (let done = 0; done < 3000; done += 20) {
      await client.setAll('q', numbered(20, 1000, 200 + done));
      expect(await client.getAll('q/close/open', 20)).toEqual(numbered(20, 1000, done));
      await until(() => folderSize(server.data) < 4 * backlog);
    }
    const stats = await client.stats('q');
    expect(stats.mem_bytes).toBeLessThanOrEqual(16 * 1024);
    expect(stats.journal_rotations).toBeGreaterThan(stats.journal_rewrites);
  });

  test('a large pack that readers overtake gives way to a small one', async () => {
    const server = await start({ defaults: { maxJournalSize: 0, syncJournal: 'never' } });
    const client = await server.client();
    const items = numbered(40, 2 ** 20);
    await client.setAll('q', items);
    const { open } = fs.promises;
    let proceed;
    spyOn(fs.promises, 'open').mockImplementationOnce(async (...args) => {
      await new Promise((resolve) => {
        proceed = resolve;
      });
      return open(...args);
    });
    await client.getAll('q', 21);
    await client.getAll('q', 18);
    proceed();
    await until(() => folderSize(server.data) === 2 ** 20 + 21);
    expect((await client.stats('q')).journal_rewrites).toBe(1);
    expect((await client.get('q')) === items[39]).toBe(true);
  });

  test('a crash before or after any of its steps recovers the same queue', async () => {
    const server = await start({ defaults: small });
    const [holder, client] = [await server.client(), await server.client()];
    const items = numbered(100, 1000);
    for (const item of items) await client.set('q', item);
    await holder.get('q/open');
    const images = [];
    for (const [object, method] of [
      [fs, 'renameSync'],
      [fs.promises, 'open'],
      [fs.promises, 'rm'],
    ]) {
      const real = object[method];
      spyOn(object, method).mockImplementation((...args) => {
        images.push(crashImage(server.data));
        return real(...args);
      });
    }
    await client.getAll('q', 70);
    await until(
      () =>
        images.length > 3 &&
        journalFiles(server.data)
          .join()
          .match(/^q\.\d+$/),
    );
    vi.restoreAllMocks();
    images.push(crashImage(server.data));
    expect(images.filter((image) => journalFiles(image).some((file) => file.endsWith('.pack'))).length).toBeGreaterThan(
      5,
    );
    for (const data of images) {
      expect(await (await (await start({ data })).client()).drain('q')).toEqual([items[0], ...items.slice(71)]);
    }
  });

  test('SIGKILL in the middle of it loses nothing that was STORED', async () => {
    const data = tempFolder();
    const config = join(tempFolder(), 'config.json');
    fs.writeFileSync(config, JSON.stringify({ defaults: { maxMemorySize: '128KiB', maxJournalSize: '256KiB' } }));
    const server = run(['--port', '0', '--data', data, '--config', config]);
    const client = await Client.to(await server.port());
    let [stored, read, packs] = [0, 0, 0];
    const watcher = fs.watch(data, (event, file) => {
      if (event === 'change' && file.includes('~~') && ++packs === 5) server.child.kill('SIGKILL');
    });
    const load = async () => {
      for (;;) {
        expect(new Set(await client.setAll('q', numbered(50, 1000, stored)))).toEqual(new Set(['STORED']));
        stored += 50;
        if (stored > 500) read += (await client.getAll('q/close/open', 50)).length;
      }
    };
    await expect(load()).rejects.toThrow('Closed');
    watcher.close();
    await server.exited;
    const left = await (await (await start({ data })).client()).drain('q');
    const first = Number.parseInt(left[0], 10);
    expect(left).toEqual(numbered(left.length, 1000, first));
    // The batch in flight may or may not have been served.
    expect(first - read).toBeGreaterThanOrEqual(-1);
    expect(first - read).toBeLessThan(50);
    expect(first + left.length).toBeGreaterThanOrEqual(stored);
  });
});
