import type { Adapter, AdapterFactory, RegistryTable } from '@ackord/core';
import { override, wrapAdapter } from './wrap-adapter.ts';

/** What a case touched in one namespace. Only that is deleted, even if the adapter mixes namespaces up. */
export class Footprint {
  readonly #queues = new Set<string>();
  readonly #tables = new Map<string, RegistryTable>();

  /** Wraps a factory so that its adapters note what they touch. */
  static track(factory: AdapterFactory, footprintOf: (namespace: string) => Footprint): AdapterFactory {
    return wrapAdapter(factory, (inner, { namespace }) => {
      const footprint = footprintOf(namespace);
      const noting =
        <Rest extends unknown[], Result>(call: (queue: string, ...rest: Rest) => Result) =>
        (queue: string, ...rest: Rest) => {
          footprint.#queues.add(queue);
          return call.call(inner, queue, ...rest);
        };
      const { registry } = inner.capabilities;
      const noted =
        registry &&
        override(registry, {
          swap(table, ...rest) {
            footprint.#tables.set(`${table.name} ${table.queue}`, table);
            if (table.queue) footprint.#queues.add(table.queue);
            return registry.swap(table, ...rest);
          },
        });
      return {
        send: noting(inner.send),
        claim: noting(inner.claim),
        stats: noting(inner.stats),
        capabilities: noted ? override(inner.capabilities, { registry: noted }) : inner.capabilities,
      };
    });
  }

  async erase(adapter: Adapter): Promise<void> {
    for (const queue of this.#queues) await adapter.purge(queue);
    const { registry } = adapter.capabilities;
    if (!registry) return;
    for (const table of this.#tables.values()) {
      const changes = [...(await registry.list(table))].map(([key, expected]) => ({ key, expected, value: undefined }));
      if (changes.length > 0) await registry.swap(table, changes);
    }
  }
}
