import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Stands between clients and the store at `storeUrl`. It can hold replies back, and shows what passes either way. */
export async function startRelay(storeUrl, { delayMs, onRequest, onReply }) {
  const url = new URL(storeUrl);
  const store = { host: url.hostname, port: Number(url.port), noDelay: true };
  const later = delayMs ? (action) => setTimeout(action, delayMs) : (action) => action();
  const relay = createServer({ noDelay: true }, (client) => {
    const server = connect(store);
    client.on('data', (bytes) => {
      onRequest?.(bytes);
      server.write(bytes);
    });
    server.on('data', (bytes) => {
      onReply?.(bytes);
      later(() => client.write(bytes));
    });
    // A socket that fails also closes, and the other side learns of it that way.
    client.on('error', () => {}).on('close', () => server.end());
    server.on('error', () => {}).on('close', () => later(() => client.end()));
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  url.host = `127.0.0.1:${relay.address().port}`;
  return { url: url.href, close: () => relay.close() };
}
