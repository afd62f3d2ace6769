import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, FolderInUseError } from '../errors.ts';

const PREFIX = 'lock-';
const ATTEMPTS = 4;
/** A socket's whole path must fit in about 100 bytes. */
const MAX_FOLDER_BYTES = 80;

/**
 * Takes the folder for this process, and returns what gives it up. Node has no `flock`, so the lock is a listening
 * socket in the folder: it dies with its process, and unlike a process id it means the same in every container.
 */
export async function lockFolder(folder: string): Promise<() => void> {
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    const unlock = await (process.platform === 'win32' ? lockByPipe(folder) : lockBySocket(folder));
    if (unlock) return unlock;
    // Two servers that start together may each have seen the other.
    await sleep(Math.random() * 60);
  }
  throw new FolderInUseError(`Data folder ${dirname(folder)} is in use by another server`);
}

/** Everyone announces first and looks for others second, so two can never both find themselves alone. */
async function lockBySocket(folder: string): Promise<(() => void) | undefined> {
  const name = PREFIX + randomBytes(6).toString('hex');
  const reachable = Buffer.byteLength(folder) > MAX_FOLDER_BYTES ? `/tmp/ackord-${name}` : folder;
  if (reachable !== folder) symlinkSync(folder, reachable);
  try {
    const server = await listen(join(reachable, name));
    const unlock = () => {
      server.close();
      rmSync(join(folder, name), { force: true });
    };
    let alone = true;
    for (const other of readdirSync(folder)) {
      if (!other.startsWith(PREFIX) || other === name) continue;
      if (await isListening(join(reachable, other))) alone = false;
      else rmSync(join(folder, other), { force: true });
    }
    if (alone && existsSync(join(folder, name))) return unlock;
    unlock();
    return undefined;
  } finally {
    if (reachable !== folder) rmSync(reachable);
  }
}

async function lockByPipe(folder: string): Promise<(() => void) | undefined> {
  const id = createHash('sha256').update(realpathSync.native(folder)).digest('hex');
  try {
    const server = await listen(`\\\\.\\pipe\\ackord-kestrel-${id}`);
    return () => server.close();
  } catch (error) {
    if (codeOf(error) === 'EADDRINUSE') return undefined;
    throw error;
  }
}

async function listen(path: string): Promise<Server> {
  const server = createServer((socket) => socket.destroy()).listen({ path, exclusive: true, writableAll: true });
  await once(server, 'listening');
  return server.unref();
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    return codeOf(error) !== 'ECONNREFUSED' && codeOf(error) !== 'ENOENT';
  } finally {
    socket.destroy();
  }
}
