import { onTestFinished } from 'vitest';
import { FaultProxy } from '../../../conformance/src/faults/proxy.ts';

/** Stands before a test server until the test ends. */
export async function startProxy(port: number) {
  const proxy = await FaultProxy.start({ port });
  onTestFinished(() => proxy.close());
  return Object.assign(proxy, { url: `redis://127.0.0.1:${proxy.port}` });
}
