import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startKestrelServer } from '@ackord/kestrel-server';
import { expect, onTestFinished } from 'vitest';
import { TextConnection } from '../src/protocol/text-connection.ts';

export { startKestrelProcess } from '../../../test/servers/kestrel.ts';

/** The bundled server inside this process, until the test ends. */
export async function startKestrel(options = {}) {
  const data = await mkdtemp(join(tmpdir(), 'ackord-kestrel-'));
  const server = await startKestrelServer({ port: 0, data, defaults: { syncJournal: 'never' }, ...options });
  onTestFinished(async () => {
    await server.close();
    await rm(data, { recursive: true, force: true });
  });
  const address = `127.0.0.1:${server.port}`;
  return { port: server.port, address, url: `kestrel://${address}`, close: server.close };
}

/** Another client's connection to a test server. */
export function otherClient({ port }) {
  const connection = new TextConnection({ host: '127.0.0.1', port });
  onTestFinished(() => connection.fail(new Error('the test is over')));
  return {
    get: async (key) => (await connection.get(key))?.data,
    set: (name, ...items) =>
      connection.set(
        items.map((data) => ({ name, data })),
        (_, stored) => expect(stored).toBe(true),
      ),
    count: async (name, field = 'items') => Number((await connection.dumpStats([name])).get(name)?.get(field) ?? 0),
    names: async () => [...(await connection.dumpStats()).keys()].sort(),
  };
}

/** Sends a command that the adapter has no use for, and waits for its reply. */
export async function sendLine({ port }, line) {
  const socket = connect(port, '127.0.0.1');
  socket.write(`${line}\r\n`);
  await once(socket, 'data');
  socket.destroy();
}
