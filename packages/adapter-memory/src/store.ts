import { type Adapter, type AdapterContext, type AdapterFactory, checkOptions, UsageError } from '@ackord/core';
import { adapterOf } from './adapter.ts';
import { Namespace } from './namespace.ts';
import { Session } from './session.ts';

/** Queues in this process's memory. They outlive the clients that use them, and last as long as the store does. */
export class MemoryStore {
  readonly #namespaces = new Map<string, Namespace>();

  /** Opens an adapter on this store. */
  open(context: AdapterContext): Adapter {
    const namespace = this.#namespaces.get(context.namespace) ?? new Namespace();
    this.#namespaces.set(context.namespace, namespace);
    return adapterOf(new Session(namespace, context));
  }
}

/** The options of {@link memory}. */
export interface MemoryOptions {
  /** A store to share with other factories. By default, a new one. */
  readonly store?: MemoryStore | undefined;
}

/** A factory for `connect({ adapter })`. The clients that it opens share one store, which no URL reaches. */
export function memory(options: MemoryOptions = {}): AdapterFactory {
  if (options instanceof MemoryStore) throw new UsageError('memory() takes a store as an option: memory({ store })');
  checkOptions(options, ['store'], 'memory()');
  const { store = new MemoryStore() } = options;
  if (!(store instanceof MemoryStore)) throw new UsageError('The "store" of memory() must be a MemoryStore');
  return (context) => store.open(context);
}

const storesByName = new Map<string, MemoryStore>();

/** Opens a `memory:` URL. The clients of one process that give the same name share a store, as they would a server. */
export const openAdapter: AdapterFactory = (context) => {
  const [, name = '', query] = /^memory:\/*([^?]*?)\/?(?:\?(.*))?$/is.exec(context.url ?? 'memory:') ?? [];
  // The core has taken `namespace` already. It is named so that the error can suggest it.
  checkOptions(Object.fromEntries(new URLSearchParams(query)), ['namespace'], 'a memory: URL');
  const store = storesByName.get(name) ?? new MemoryStore();
  storesByName.set(name, store);
  return store.open(context);
};
