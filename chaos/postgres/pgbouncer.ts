import { chmodSync, chownSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findProgram } from '../../test/servers/index.ts';
import { type Server, startServer } from '../../test/servers/server.ts';

/** PgBouncer refuses to run as root. */
const NOBODY = { uid: 65534, gid: 65534 };

/** Starts PgBouncer on a loopback port, before a private PostgreSQL. */
export async function startPgBouncer(postgres: Server, mode: 'session' | 'transaction', poolSize: number) {
  const user = process.getuid?.() === 0 ? NOBODY : undefined;
  const folder = mkdtempSync(join(tmpdir(), 'ackord-pgbouncer-'));
  if (user) chownSync(folder, user.uid, user.gid);
  return startServer({
    program: await findProgram('pgbouncer'),
    folder,
    user,
    args(port) {
      const file = join(folder, 'pgbouncer.ini');
      const lines = [
        '[databases]',
        `postgres = host=127.0.0.1 port=${postgres.port} user=postgres`,
        '[pgbouncer]',
        ...['listen_addr = 127.0.0.1', `listen_port = ${port}`, 'unix_socket_dir =', 'auth_type = any'],
        ...[`pool_mode = ${mode}`, `default_pool_size = ${poolSize}`, 'max_client_conn = 500'],
        ...['log_connections = 0', 'log_disconnections = 0'],
      ];
      writeFileSync(file, `${lines.join('\n')}\n`);
      chmodSync(file, 0o644);
      return [file];
    },
    url: (port) => `postgres://postgres@127.0.0.1:${port}/postgres`,
    readyLine: /process up/,
    shutdownSignal: 'SIGTERM',
    quitSignal: 'SIGKILL',
  });
}
