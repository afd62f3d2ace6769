import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** Stands before a test server, on loopback. `onRequest(text, link)` sees each chunk before it is forwarded. */
export async function startProxy(target, onRequest = (_text, _link) => {}) {
  const url = new URL(target);
  const address = { host: url.hostname, port: Number(url.port || 5432), noDelay: true };
  const links = new Set();
  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect(address);
    const link = {
      /** Swallows all traffic, and stays open. */
      silent: false,
      /** Stops taking what the server sends, as a frozen process does. */
      stopReading: () => server.pause(),
      cut() {
        links.delete(link);
        client.destroy();
        server.destroy();
      },
    };
    links.add(link);
    client.on('data', (chunk) => {
      onRequest(chunk.toString('latin1'), link);
      if (!link.silent) server.write(chunk);
    });
    server.on('data', (chunk) => link.silent || client.write(chunk));
    for (const socket of [client, server]) socket.on('error', () => {}).on('close', link.cut);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const link of links) link.cut();
    listener.close();
  });
  url.host = `127.0.0.1:${listener.address().port}`;
  return { url: url.href, links };
}
