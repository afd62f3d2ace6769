import type { Registry, RegistryChange, RegistryTable } from '@ackord/core';
import { sendCall } from './batch.ts';
import type { Database } from './database.ts';
import { inlineCall, textArrayOf } from './sql.ts';
import type { WakeUps } from './wake/wake-ups.ts';

export function registryOf(database: Database, wakeUps: WakeUps): Registry {
  const scopeOf = ({ name, queue }: RegistryTable) => `${database.nameOf(queue ?? '')} ${name}`;
  const swapArguments = (table: RegistryTable, changes: readonly RegistryChange[]) => [
    scopeOf(table),
    JSON.stringify(changes.map(({ key, expected, value }) => [key, expected, value])),
  ];

  /** One statement, which stores the records only if it makes the change. */
  async function swapAndSend(table: RegistryTable, change: RegistryChange, signal?: AbortSignal): Promise<boolean> {
    const { schema } = database.settings;
    const queue = table.queue as string;
    const { name, args } = sendCall(database.nameOf(queue), change.send ?? []);
    const text = `set transaction isolation level read committed; select ${inlineCall(schema, name, args)}
      from ${inlineCall(schema, 'registry_swap', swapArguments(table, [change]))} made where made = '[true]'`;
    const made = (await database.query({ text }, signal)).length > 0;
    if (made) wakeUps.announce(queue);
    return made;
  }

  return {
    async read(table, keys, signal) {
      const values = await database.call<(string | null)[]>(
        'registry_read',
        [scopeOf(table), textArrayOf(keys)],
        signal,
      );
      return values.map((value) => value ?? undefined);
    },
    async list(table, signal) {
      return new Map(await database.call<[string, string][]>('registry_list', [scopeOf(table)], signal));
    },
    async swap(table, changes, signal) {
      const sends = ({ send }: RegistryChange) => table.queue !== undefined && send !== undefined && send.length > 0;
      const others = changes.filter((change) => !sends(change));
      const made =
        others.length > 0 ? await database.call<boolean[]>('registry_swap', swapArguments(table, others), signal) : [];
      const results: boolean[] = [];
      let next = 0;
      for (const change of changes) {
        results.push(sends(change) ? await swapAndSend(table, change, signal) : (made[next++] as boolean));
      }
      return results;
    },
  };
}
