import fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startKestrelServer } from '../src/index.ts';
import { Client, numbered, run, setOf, settle, start, tempFolder } from './harness.ts';

function configFile(text) {
  const path = join(tempFolder(), 'kestrel.json');
  fs.writeFileSync(path, text);
  return path;
}

describe('starting and stopping', () => {
  test('it listens on loopback, with no admin port', async () => {
    expect(await start()).toMatchObject({ host: '127.0.0.1', adminPort: undefined });
  });

  test.each(['data', 'deep'.repeat(40)])('only one of several servers gets folder %#', async (name) => {
    const data = join(tempFolder(), name);
    const results = await Promise.allSettled(Array.from({ length: 4 }, () => start({ data })));
    const winners = results.filter(({ value }) => value);
    expect(winners).toHaveLength(1);
    expect(results.flatMap(({ reason }) => reason?.name ?? [])).toEqual(Array(3).fill('FolderInUseError'));
    await winners[0].value.stop();
    await start({ data });
  });

  test('a start that fails frees the folder', async () => {
    const [data, { port }] = [tempFolder(), await start()];
    await expect(start({ data, port, adminPort: 0 })).rejects.toThrow('EADDRINUSE');
    await start({ data });
  });

  test('shutdown answers the sets before it, dismisses waiters and keeps open reads', async () => {
    const server = await start();
    const [holder, waiter, writer] = [await server.client(), await server.client(), await server.client()];
    await holder.set('q', 'held');
    await holder.get('q/open');
    const waited = waiter.get('q/t=60000');
    await settle(writer);
    await writer.send(`${setOf('other', 'a')}shutdown\r\n${setOf('other', 'too late')}`).closed;
    await server.closed;
    expect([writer.received, await waited]).toEqual(['STORED\r\n', undefined]);
    const again = await (await start({ data: server.data })).client();
    expect([await again.drain('q'), await again.drain('other')]).toEqual([['held'], ['a']]);
  });

  test('a client that does not read cannot hold up the stop', async () => {
    const server = await start({ defaults: { syncJournal: 'never' } });
    const [client, probe] = [await server.client(), await server.client()];
    await client.setAll('q', numbered(1, 2 ** 20));
    client.send('get q/peek\r\n'.repeat(50)).socket.pause();
    await settle(probe);
    await expect(server.close()).resolves.toBeUndefined();
  });
});

describe('configuration', () => {
  test('a file may have a BOM and CRLF, its data folder is relative to it, and options beat it', async () => {
    const config = configFile('\ufeff{\r\n"data": "spool", "port": 1,\r\n\r\n"queues": {"é": {"maxItems": 0}}}\r\n');
    const server = await startKestrelServer({ config, port: 0, data: undefined });
    const reply = await (await Client.to(server.port)).set('\xc3\xa9', 'a');
    await server.close();
    expect(reply).toBe('NOT_STORED');
    expect(fs.existsSync(join(config, '../spool'))).toBe(true);
  });

  test.each([
    ['{"queues": {"q": {"maxItem": 1}}}', 'queues.q.maxItem: unknown setting'],
    ['{"defaults": {"maxAge": "120"}}', 'defaults.maxAge: expected milliseconds, or a duration such as "30s"'],
    ['{"defaults": {"syncJournal": false}}', 'defaults.syncJournal: expected a duration, or "never"'],
    ['{"defaults": {"maxItemSize": "2GiB"}}', 'defaults.maxItemSize: is at most 1073741824'],
    ['{"defaults": {"maxSize": -1}}', 'defaults.maxSize: cannot be negative'],
    ['{"queues": {"../q": {}}}', 'queues.../q: a queue name has'],
    ['{"aliases": {"all": ["a", "b.c"]}}', 'aliases.all.1: a queue name has'],
    ['{"aliases": {"a": ["b"], "b": ["a"]}}', 'aliases.a: leads back to itself (a -> b -> a)'],
    ['{"password": ""}', 'password: Too small'],
    ['[]', 'top level'],
  ])('%s is refused by path', async (text, message) => {
    await expect(start({ config: configFile(text) })).rejects.toThrow(message);
  });

  test('a syntax error does not quote the password', async () => {
    const error = await start({ config: configFile('{"password": hunter2}') }).catch((error) => error);
    expect(error.message).toMatch(/^Cannot read config file .*kestrel.json: Unexpected token/);
    expect(error.message).not.toContain('hunter');
  });

  test('reload applies queue and alias settings, and a bad file changes nothing', async () => {
    const config = configFile('{}');
    const server = await start({ config });
    const client = await server.client();
    await client.set('q', 'a');
    fs.writeFileSync(config, '{"queues": {"q": {"maxItems": 2}}, "aliases": {"all": ["q"]}}');
    expect(await client.ask('reload')).toBe('Reloaded config.');
    fs.writeFileSync(config, '{"queues": 1}');
    expect(await (await server.client()).ask('reload')).toBe('SERVER_ERROR');
    expect(server.logs.join()).toContain('queues: ');
    expect(await client.setAll('all', ['b', 'c'])).toEqual(['STORED', 'NOT_STORED']);
  });
});

describe('the admin port', () => {
  test('serves /stats.json and nothing else', async () => {
    const server = await start({ adminPort: 0 });
    await (await server.client()).set('q', 'abc');
    const url = `http://127.0.0.1:${server.adminPort}`;
    expect(await (await fetch(`${url}/stats.json?period=60`)).json()).toMatchObject({
      counters: { cmd_set: 1, 'q/q/total_items': 1 },
      gauges: { items: 1, connections: 1, 'q/q/items': 1, 'q/q/bytes': 3, 'q/q/journal_size': 24 },
      labels: { status: 'UP' },
    });
    expect((await fetch(`${url}/shutdown.txt`)).status).toBe(404);
  });

  test('wants the password', async () => {
    const url = `http://127.0.0.1:${(await start({ adminPort: 0, password: 'a:b' })).adminPort}/stats.json`;
    const status = async (credentials) =>
      (await fetch(url, { headers: { authorization: `Basic ${btoa(credentials)}` } })).status;
    expect([(await fetch(url)).status, await status('any:b'), await status('any:a:b')]).toEqual([401, 401, 200]);
  });
});

describe('ackord kestrel', () => {
  test.each(['SIGINT', 'SIGTERM'])('prints its address, owns the folder, and stops cleanly on %s', async (signal) => {
    const data = tempFolder();
    const server = run(['--port', '0', '--data', data, '--max-open', '1']);
    const port = await server.port();
    expect(server.output.stdout).toBe(`Listening on kestrel://127.0.0.1:${port}\n`);
    await expect(start({ data })).rejects.toThrow(`Data folder ${data} is in use by another server`);
    const client = await Client.to(port);
    await client.set('q', 'a');
    await client.get('q/open/lease=600000');
    server.child.kill(signal);
    expect([await server.exited, server.output.stderr]).toEqual([0, '']);
    expect(await (await (await start({ data })).client()).drain('q')).toEqual(['a']);
  });

  test('names a mistake without a stack trace', async () => {
    const server = run(['--data', tempFolder(), '--config', configFile('{"port": 0, "maxOpen": 0}')]);
    expect(await server.exited).not.toBe(0);
    expect(server.output.stderr).toMatch(/^error: Invalid config file .*\n {2}maxOpen: [^\n]*\n$/);
  });
});
