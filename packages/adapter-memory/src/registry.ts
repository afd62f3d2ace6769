import type { Registry, RegistryChange, RegistryTable } from '@ackord/core';
import type { Session } from './session.ts';

/** The `registry` capability. Nothing here awaits, which is what makes a swap atomic. */
export function registryOf(session: Session): Registry {
  const { namespace } = session;
  const nameOf = ({ name, queue }: RegistryTable) => `${name} ${queue ?? ''}`;

  const swapOne = (table: RegistryTable, { key, expected, value, send }: RegistryChange, now: number) => {
    const values = namespace.tables.get(nameOf(table)) ?? new Map<string, string>();
    if (values.get(key) !== expected) return false;
    if (value === undefined) values.delete(key);
    else values.set(key, value);
    if (values.size === 0) namespace.tables.delete(nameOf(table));
    else namespace.tables.set(nameOf(table), values);
    if (send && table.queue !== undefined) namespace.withQueue(table.queue, (queue) => queue.send(send, now));
    return true;
  };

  return {
    async read(table, keys, signal) {
      session.begin(signal);
      const values = namespace.tables.get(nameOf(table));
      return keys.map((key) => values?.get(key));
    },
    async list(table, signal) {
      session.begin(signal);
      return new Map(namespace.tables.get(nameOf(table)));
    },
    async swap(table, changes, signal) {
      const now = session.begin(signal);
      return changes.map((change) => swapOne(table, change, now));
    },
  };
}
