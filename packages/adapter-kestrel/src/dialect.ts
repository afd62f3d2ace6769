import type { Connection, Fields } from './protocol/connection.ts';

/** What one Kestrel queue holds. */
export interface Counts {
  /** Not counting those that are open. */
  readonly items: number;
  readonly open: number;
  /** The size of `items`, or 0 if the server does not say. */
  readonly bytes: number;
}

/** What sets one kind of server apart from the others. */
export interface Dialect {
  /** Whether a peek leaves the head in place throughout, and can wait for one. */
  readonly peeks: boolean;
  /** The counts of these queues, or of all. A queue that does not exist may be left out. */
  counts(connection: Connection, names?: readonly string[]): Promise<Map<string, Counts>>;
  /** Deletes the items of a queue that had about `items`, but no open one, and returns their number. */
  empty(connection: Connection, name: string, items: number): Promise<number>;
}

const GETS_AT_ONCE = 64;

const figure = (fields: Fields, key: string) => Number(fields.get(key) ?? 0);

function countsOf(fields: Fields, prefix = ''): Counts {
  return {
    items: figure(fields, `${prefix}items`),
    open: figure(fields, `${prefix}open_transactions`),
    bytes: figure(fields, `${prefix}bytes`),
  };
}

const kestrel: Dialect = {
  peeks: true,
  async counts(connection, names) {
    return new Map(Array.from(await connection.dumpStats(names), ([name, fields]) => [name, countsOf(fields)]));
  },
  async empty(connection, name) {
    const [counts] = await Promise.all([kestrel.counts(connection, [name]), connection.flush(name)]);
    return counts.get(name)?.items ?? 0;
  },
};

/** Darner and Siberite have no `dump_stats`, and their `flush` loses open items. */
const common: Dialect = {
  peeks: false,
  async counts(connection, names) {
    const fields = await connection.stats();
    names ??= [...fields.keys()].flatMap((key) => /^queue_(.+)_open_transactions$/.exec(key)?.[1] ?? []);
    return new Map(names.map((name) => [name, countsOf(fields, `queue_${name}_`)]));
  },
  async empty(connection, name, items) {
    let deleted = 0;
    for (let left = items; left > 0; left -= GETS_AT_ONCE) {
      const gets = Array.from({ length: Math.min(left, GETS_AT_ONCE) }, async () => {
        if (await connection.get(name)) deleted++;
      });
      await Promise.all(gets);
    }
    return deleted;
  },
};

export const isBundled = (version: string | undefined) => version?.includes('ackord') === true;

/** A server that is neither the bundled one nor Kestrel 2 gets only the commands that all have in common. */
export function dialectOf(version: string): Dialect {
  return isBundled(version) || version.startsWith('2.') ? kestrel : common;
}
