// A store is `{ version, pid, fresh(), stop() }`. `fresh` empties it, and resolves to the URL for the next trial.
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { startPostgres, startRedis } from '../../test/servers/index.ts';
import { startServer } from '../../test/servers/server.ts';
import { runSql } from '../workloads/steps.mjs';
import { KestrelSocket } from './kestrel-socket.mjs';

async function redis() {
  const server = await startRedis({ args: ['--appendfsync', 'everysec', '--save', ''] });
  const client = new Redis(server.url);
  return {
    version: `Redis ${(await client.info('server')).match(/redis_version:(\S+)/)[1]}`,
    pid: server.pid,
    async fresh() {
      await client.flushall();
      // Each trial starts with an empty log, or the one before would decide when its rewrites come.
      const idle = async () => {
        while (/aof_rewrite_(in_progress|scheduled):1/.test(await client.info('persistence'))) await sleep(10);
      };
      await idle();
      await client.bgrewriteaof();
      await idle();
      return server.url;
    },
    async stop() {
      client.disconnect();
      await server.stop();
    },
  };
}

async function postgres() {
  const settings = [
    'fsync=on',
    'synchronous_commit=on',
    'shared_buffers=1GB',
    'max_connections=500',
    'max_wal_size=4GB',
  ];
  const server = await startPostgres({ args: settings.flatMap((setting) => ['-c', setting]) });
  return {
    version: `PostgreSQL ${(await runSql(server.url, 'show server_version')).rows[0].server_version.split(' ')[0]}`,
    pid: server.pid,
    async fresh() {
      await runSql(server.url, 'drop database if exists bench with (force)');
      await runSql(server.url, 'create database bench');
      return server.url.replace(/\w+$/, 'bench');
    },
    stop: server.stop,
  };
}

async function kestrel(syncs, { profileFolder }) {
  const profiling = profileFolder ? ['--cpu-prof', `--cpu-prof-dir=${profileFolder}`] : [];
  const server = await startServer({
    program: process.execPath,
    folder: await mkdtemp(join(tmpdir(), 'ackord-kestrel-')),
    args: (port) => [...profiling, join(import.meta.dirname, 'kestrel-process.mjs'), JSON.stringify({ port, syncs })],
    url: (port) => `kestrel://127.0.0.1:${port}`,
    readyLine: /listening/,
    shutdownSignal: 'SIGTERM',
    quitSignal: 'SIGTERM',
  });
  return {
    pid: server.pid,
    async fresh() {
      const socket = new KestrelSocket(server.url);
      for (const counter of Object.keys(await socket.stats())) {
        const queue = counter.match(/^queue_(.+)_total_items$/)?.[1];
        if (queue) await socket.request(`delete ${queue}`);
      }
      socket.close();
      return server.url;
    },
    stop: server.stop,
  };
}

export const startStore = {
  redis,
  postgres,
  kestrel: (options) => kestrel(true, options),
  'kestrel-nosync': (options) => kestrel(false, options),
  memory: async () => ({ fresh: async () => 'memory://', stop() {} }),
};
