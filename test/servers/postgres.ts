import { chown, mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { findProgram, run } from './programs.ts';
import { type Server, type ServerOptions, startServer } from './server.ts';

/** PostgreSQL refuses to run as root. */
const NOBODY = { uid: 65534, gid: 65534 };
const INITDB = ['-D', 'data', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync'];

/** Starts a private PostgreSQL with its default settings. `args` are the server's, such as `['-c', 'fsync=off']`. */
export async function startPostgres({ args = [], port, program }: ServerOptions = {}): Promise<Server> {
  const postgres = await realpath(program ?? (await findProgram('postgres')));
  const user = process.getuid?.() === 0 ? NOBODY : undefined;
  const folder = await mkdtemp(join(tmpdir(), 'ackord-postgres-'));
  try {
    if (user) await chown(folder, user.uid, user.gid);
    await run(join(dirname(postgres), 'initdb'), INITDB, { ...user, cwd: folder });
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    throw error;
  }
  return startServer({
    program: postgres,
    folder,
    user,
    port,
    args: (port) => ['-D', 'data', '-p', `${port}`, '-h', '127.0.0.1', '-k', '', ...args],
    url: (port) => `postgres://postgres@127.0.0.1:${port}/postgres`,
    readyLine: /ready to accept (read.only )?connections/,
    shutdownSignal: 'SIGINT',
    quitSignal: 'SIGQUIT',
  });
}
