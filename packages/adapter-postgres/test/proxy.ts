import { onTestFinished } from 'vitest';
import { FaultProxy } from '../../../conformance/src/faults/proxy.ts';

/** Stands before a test server until the test ends. `onRequest(text, link)` sees each chunk before it is forwarded. */
export async function startProxy(target, onRequest = (_text, _link) => {}) {
  const url = new URL(target);
  const proxy = await FaultProxy.start({ host: url.hostname, port: Number(url.port || 5432) });
  onTestFinished(() => proxy.close());
  proxy.onRequest = (chunk, link) => void onRequest(chunk.toString('latin1'), link);
  url.host = `127.0.0.1:${proxy.port}`;
  return { url: url.href, links: proxy.links };
}
