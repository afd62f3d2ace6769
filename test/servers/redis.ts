import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findProgram } from './programs.ts';
import { type Server, type ServerOptions, startServer } from './server.ts';

/** Starts a private Redis. It has an append-only file, so that a restart keeps its data. */
export async function startRedis({ args = [], port, program }: ServerOptions = {}): Promise<Server> {
  return startServer({
    program: program ?? (await findProgram('redis-server')),
    folder: await mkdtemp(join(tmpdir(), 'ackord-redis-')),
    port,
    args: (port) => ['--port', `${port}`, '--bind', '127.0.0.1', '--appendonly', 'yes', ...args],
    url: (port) => `redis://127.0.0.1:${port}`,
    readyLine: /ready to accept connections/i,
    shutdownSignal: 'SIGTERM',
    quitSignal: 'SIGKILL',
  });
}
