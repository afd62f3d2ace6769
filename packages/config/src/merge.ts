import type { ConfigInput, QueueConfig } from './shape.ts';

/** The entries of all the objects, the last one winning. `undefined` is no entry. */
export function overlay<Value extends object>(...objects: readonly (Value | undefined)[]): Value {
  const entries = objects.flatMap((object) => Object.entries(object ?? {}));
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as Value;
}

/** Merges checked parts, the last one winning. A list or a rate limit is replaced whole. */
export function merge(parts: readonly ConfigInput[]) {
  const queues = new Map<string, QueueConfig>();
  for (const [name, queue] of parts.flatMap((part) => Object.entries(part.queues ?? {}))) {
    queues.set(name, overlay(queues.get(name), queue));
  }
  return {
    ...overlay(...parts),
    adapters: overlay(...parts.map((part) => part.adapters)),
    defaults: overlay(...parts.map((part) => part.defaults)),
    queues: Object.fromEntries(queues),
    routes: overlay(...parts.map((part) => part.routes)),
  };
}
