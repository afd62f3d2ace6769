import { isDeepStrictEqual } from 'node:util';
import {
  type Client,
  type ConnectOptions,
  type ConsumeOptions,
  connect,
  registerAdapter,
  UsageError,
} from '@ackord/core';
import { loadAdapters } from './adapters.ts';
import { checkConfig, showPath } from './check.ts';
import { overlay } from './merge.ts';
import type { ConfigInput } from './shape.ts';

/** Opens the client that a configuration describes. `extra` adds what only code can give, and wins where both speak. */
export async function connectConfig(config: ConfigInput, extra: ConnectOptions = {}): Promise<Client> {
  const { url, namespace, migrate, require, adapters, queues = {}, routes } = checkConfig(config);
  for (const [scheme, factory] of Object.entries(await loadAdapters(adapters))) registerAdapter(scheme, factory);
  const backends = Object.entries(queues).flatMap(([name, queue]) => (queue.url ? [[name, queue.url]] : []));
  return connect({
    ...overlay<ConnectOptions>({ url: extra.adapter ? undefined : url, namespace, migrate }, extra),
    require: [...(require ?? []), ...[extra.require ?? []].flat()],
    backends: overlay(Object.fromEntries(backends), extra.backends),
    routes: overlay(routes, extra.routes),
  });
}

/** The options for `client.consume`: the queue's own over the defaults. Queues that share a consumer must agree. */
export function consumeOptions(config: ConfigInput, queue: string | readonly string[]): ConsumeOptions {
  const names = [queue].flat();
  const { defaults = {}, queues = {} } = config;
  const own = new Map<string, { value: unknown; path: string }>();
  for (const name of names.filter((each) => Object.hasOwn(queues, each))) {
    for (const [key, value] of Object.entries(overlay(queues[name])).filter(([each]) => each !== 'url')) {
      const path = showPath(['queues', name, key]);
      const earlier = own.get(key);
      if (earlier && !isDeepStrictEqual(earlier.value, value)) {
        throw new UsageError(`${earlier.path} and ${path} differ, but one consumer takes both queues`);
      }
      own.set(key, { value, path });
    }
  }
  // The shared error queue cannot be its own.
  const errorQueue = names.includes(defaults.errorQueue as string) ? undefined : defaults.errorQueue;
  return overlay({ ...defaults, errorQueue }, Object.fromEntries([...own].map(([key, { value }]) => [key, value])));
}
