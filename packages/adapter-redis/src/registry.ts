import type { Registry, RegistryChange, RegistryTable } from '@ackord/core';
import { formatError } from './failures.ts';
import { FORMAT } from './keys.ts';
import { describe, entriesOf } from './records.ts';
import type { Store } from './store.ts';

const MOST_A_CALL = 1000;

/** A stored value begins with the format's version. The scripts read '' as no entry. */
const encode = (value: string | undefined) => (value === undefined ? '' : `${FORMAT} ${value}`);
const argumentsOf = ({ key, expected, value }: RegistryChange) => [key, encode(expected), encode(value)];

function decode(stored: Buffer, key: string): string {
  const text = stored.toString();
  if (text.startsWith(`${FORMAT} `)) return text.slice(FORMAT.length + 1);
  throw formatError(/^\d+(?= )/.exec(text)?.[0] ?? 'unknown', `A value in the key "${key}"`);
}

function* slices<Item>(items: readonly Item[]): Generator<Item[]> {
  for (let start = 0; start < items.length; start += MOST_A_CALL) yield items.slice(start, start + MOST_A_CALL);
}

/** The `registry` capability. A table is a hash. */
export function registryOf({ main, keys }: Store): Registry {
  async function swapAndSend(table: RegistryTable, change: RegistryChange, signal?: AbortSignal): Promise<boolean> {
    const args = [...argumentsOf(change), ...describe(entriesOf(change.send ?? []))];
    const declared = [...keys.queue(table.queue as string), keys.table(table)];
    return (await main.runDurably('swap-and-send', declared, args, signal)) === 1;
  }

  return {
    async read(table, fields, signal) {
      const key = keys.table(table);
      const values: (string | undefined)[] = [];
      for (const slice of slices(fields)) {
        const stored = await main.command<(Buffer | null)[]>('hmget', [key, ...slice], signal);
        values.push(...stored.map((value) => (value ? decode(value, key) : undefined)));
      }
      return values;
    },

    async list(table, signal) {
      const key = keys.table(table);
      const entries = new Map<string, string>();
      let cursor = '0';
      do {
        const [next, pairs] = await main.command<[Buffer, Buffer[]]>('hscan', [key, cursor, 'COUNT', 1000], signal);
        for (let at = 0; at < pairs.length; at += 2)
          entries.set(String(pairs[at]), decode(pairs[at + 1] as Buffer, key));
        cursor = String(next);
      } while (cursor !== '0');
      return entries;
    },

    async swap(table, changes, signal) {
      const made = new Map<RegistryChange, boolean>();
      for (const slice of slices(changes.filter(({ send }) => !send?.length))) {
        const answers = await main.runDurably<number[]>(
          'swap',
          [keys.table(table)],
          slice.flatMap(argumentsOf),
          signal,
        );
        for (const [index, change] of slice.entries()) made.set(change, answers[index] === 1);
      }
      return Promise.all(changes.map((change) => made.get(change) ?? swapAndSend(table, change, signal)));
    },
  };
}
