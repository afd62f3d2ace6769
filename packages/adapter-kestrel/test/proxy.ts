import { onTestFinished } from 'vitest';
import { FaultProxy } from '../../../conformance/src/faults/proxy.ts';

/**
 * Stands between the adapter and a test server until the test ends. `requests` has every request line. `onText(text,
 * link)` sees each chunk before it is forwarded, and may return a number of milliseconds to hold it back, or 'drop'.
 * With `version` set, the server seems to be of that version.
 */
export async function startProxy(port, onText = (_text, _link) => {}) {
  const plain = await FaultProxy.start({ port });
  const url = `kestrel://127.0.0.1:${plain.port}`;
  const proxy = Object.assign(plain, { url, requests: [], silent: false, version: '', onText });
  onTestFinished(() => proxy.close());
  proxy.onRequest = (chunk, link) => {
    const text = chunk.toString('latin1');
    const lines = text.split('\r\n').slice(0, -1);
    proxy.requests.push(...lines.filter((_, index) => !lines[index - 1]?.startsWith('set ')));
    const verdict = proxy.silent ? 'drop' : proxy.onText(text, link);
    if (typeof verdict !== 'number') return verdict === 'drop' ? 'drop' : undefined;
    setTimeout(() => link.server.write(chunk), verdict);
    return 'drop';
  };
  proxy.onReply = (chunk) => {
    if (proxy.version && chunk.includes('VERSION')) return Buffer.from(`VERSION ${proxy.version}\r\n`);
    return proxy.silent ? 'drop' : undefined;
  };
  return proxy;
}
