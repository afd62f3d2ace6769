import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import pg from 'pg';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startPostgres, startRedis } from './index.ts';
import { sharedServer } from './shared.ts';

async function command(url, name, ...args) {
  const redis = new Redis(url);
  try {
    return await redis.call(name, ...args);
  } finally {
    redis.disconnect();
  }
}

async function query(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

function listens(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

test('a private Redis keeps its data through a crash and a restart', async () => {
  const server = await startRedis();
  onTestFinished(server.stop);
  await command(server.url, 'set', 'kept', 'yes');
  await server.kill();
  expect(await listens(server.port)).toBe(false);
  await server.restart();
  await server.restart();
  expect(await command(server.url, 'get', 'kept')).toBe('yes');
});

test('a private PostgreSQL keeps its data through a crash and a restart', async () => {
  const server = await startPostgres();
  onTestFinished(server.stop);
  await query(server.url, "create table kept as select current_setting('fsync') as fsync");
  await server.kill();
  expect(await listens(server.port)).toBe(false);
  await server.restart();
  await server.restart();
  expect(await query(server.url, 'table kept')).toEqual([{ fsync: 'on' }]);
});

test('a server that cannot start says why', async () => {
  await expect(startRedis({ args: ['--no-such-setting', '1'] })).rejects.toThrow(/no-such-setting/);
});

test('servers and their data go when the process that started them is killed', async () => {
  const script = `
    const { startPostgres, startRedis } = await import(${JSON.stringify(new URL('./index.ts', import.meta.url))});
    console.log(JSON.stringify(await Promise.all([startRedis(), startPostgres()])));
    process.stdin.resume();`;
  const owner = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script]);
  const servers = JSON.parse(String(await once(owner.stdout, 'data')));
  for (const { port } of servers) expect(await listens(port)).toBe(true);
  owner.kill('SIGKILL');
  for (const { port, folder } of servers) {
    await vi.waitUntil(() => !existsSync(folder), { timeout: 20_000 });
    expect(await listens(port)).toBe(false);
  }
});

test('a URL given for tests comes first, and with no source of a server the error says what to install', async () => {
  const noCache = mkdtempSync(join(tmpdir(), 'ackord-'));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(noCache, { recursive: true });
  });
  vi.stubEnv('TMPDIR', noCache);
  vi.stubEnv('PATH', '');
  vi.stubEnv('ACKORD_TEST_REDIS_URL', 'redis://given');
  vi.stubEnv('ACKORD_TEST_POSTGRES_URL', '');
  expect((await sharedServer('redis')).url).toBe('redis://given');
  await expect(sharedServer('postgres')).rejects.toThrow(
    /install PostgreSQL.*micromamba.*Docker.*ACKORD_TEST_POSTGRES_URL/s,
  );
  await expect(startRedis()).rejects.toThrow(/Install redis-server.*micromamba/);
});
