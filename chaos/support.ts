import { FaultProxy } from '@ackord/conformance';
import { BACKENDS, type Backend } from '../test/backends.ts';

/** Those of `backends` that `npm run chaos -- --backend` chose. */
export function chosen(backends = Object.keys(BACKENDS)): Backend[] {
  const names = process.env.ACKORD_CHAOS_BACKENDS?.split(',');
  return backends.filter((backend) => names?.includes(backend) ?? true) as Backend[];
}

/** A private server that ends with the test, with a proxy before it that counts connections. */
export async function serverFor(backend: Backend, { onTestFinished }) {
  const subject = await BACKENDS[backend]();
  const proxy = await FaultProxy.start(subject.store);
  onTestFinished(() => {
    proxy.close();
    return subject.store.stop();
  });
  return { url: subject.urlFor(subject.store.port), proxy, proxyUrl: subject.urlFor(proxy.port) };
}
