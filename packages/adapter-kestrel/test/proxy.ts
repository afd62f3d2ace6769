import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/**
 * Stands between the adapter and a test server, on loopback. `requests` has every request line. `onRequest(text, link)`
 * sees each chunk before it is forwarded, and may return a number of milliseconds to hold it back, or 'drop'.
 * With `version` set, the server seems to be of that version.
 */
export async function startProxy(port, onRequest = (_text, _link) => {}) {
  const links = new Set();
  const proxy = { requests: [], links, opened: 0, silent: false, onRequest, version: '', port: 0, url: '' };
  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: '127.0.0.1', port, noDelay: true });
    const link = {
      /** Whether replies are thrown away, and the link cut, when they come. */
      losesReply: false,
      cut() {
        links.delete(link);
        client.destroy();
        server.destroy();
      },
    };
    links.add(link);
    proxy.opened++;
    client.on('data', (chunk) => {
      const text = chunk.toString('latin1');
      const lines = text.split('\r\n').slice(0, -1);
      proxy.requests.push(...lines.filter((_, index) => !lines[index - 1]?.startsWith('set ')));
      const verdict = proxy.silent ? 'drop' : proxy.onRequest(text, link);
      if (typeof verdict === 'number') setTimeout(() => server.write(chunk), verdict);
      else if (verdict !== 'drop') server.write(chunk);
    });
    server.on('data', (chunk) => {
      if (link.losesReply) link.cut();
      else if (proxy.version && chunk.includes('VERSION')) client.write(`VERSION ${proxy.version}\r\n`);
      else if (!proxy.silent) client.write(chunk);
    });
    for (const socket of [client, server]) socket.on('error', () => {}).on('close', link.cut);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  proxy.port = listener.address().port;
  proxy.url = `kestrel://127.0.0.1:${proxy.port}`;
  onTestFinished(() => {
    for (const link of links) link.cut();
    listener.close();
  });
  return proxy;
}
