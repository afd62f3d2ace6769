import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startServer } from './server.ts';

const CLI = fileURLToPath(new URL('../../packages/cli/src/bin.ts', import.meta.url));

/** The bundled server as a process of its own, which can be killed, and which a blocked event loop does not stall. */
export async function startKestrelProcess(options = {}) {
  const folder = await mkdtemp(join(tmpdir(), 'ackord-kestrel-'));
  const config = join(folder, 'config.json');
  await writeFile(config, JSON.stringify(options));
  const node = ['--conditions=@ackord/source', `--import=${import.meta.resolve('tsx')}`];
  return startServer({
    program: process.execPath,
    folder,
    args: (port) => [...node, CLI, 'kestrel', '--port', `${port}`, '--data', join(folder, 'data'), '--config', config],
    url: (port) => `kestrel://127.0.0.1:${port}`,
    readyLine: /Listening on/,
    shutdownSignal: 'SIGTERM',
    quitSignal: 'SIGKILL',
  });
}
