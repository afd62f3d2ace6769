import { totalmem } from 'node:os';
import type { Queue } from './queue/queue.ts';
import type { Queues } from './queue/queues.ts';

/** The Kestrel release whose protocol this is, and the name by which clients recognise this server. */
export const VERSION = '2.4.8-ackord';

export type Stats = Record<string, string | number>;

/** Named and ordered as `stats` reports them. */
export function newCounters() {
  return {
    total_items: 0,
    curr_connections: 0,
    total_connections: 0,
    cmd_get: 0,
    cmd_set: 0,
    cmd_peek: 0,
    get_hits: 0,
    get_misses: 0,
    bytes_read: 0,
    bytes_written: 0,
    queue_creates: 0,
    queue_deletes: 0,
    queue_expires: 0,
  };
}

export function serverStats(queues: Queues): Stats {
  const all = [...queues.byName.values()];
  const sum = (measure: (queue: Queue) => number) => all.reduce((total, queue) => total + measure(queue), 0);
  const { total_items, ...counters } = queues.counters;
  const reserved = Math.min(
    sum((queue) => queue.settings.maxMemorySize),
    queues.config.maxMemory,
  );
  return {
    uptime: Math.floor((Date.now() - queues.startedAt) / 1000),
    time: Math.floor(Date.now() / 1000),
    version: VERSION,
    curr_items: sum((queue) => queue.contents.length),
    total_items,
    bytes: sum((queue) => queue.contents.bytes),
    reserved_memory_ratio: (reserved / totalmem()).toFixed(3),
    ...counters,
  };
}

export function queueNames(queues: Queues): string[] {
  return [...new Set([...queues.byName.keys(), ...queues.aliases.keys()])];
}

/** The fields of a queue or an alias. A name that is neither has none. */
export function queueStats(queues: Queues, name: string): Stats {
  const queue = queues.byName.get(name);
  if (!queue) {
    const alias = queues.aliases.get(name);
    return alias ? { put_items: alias.items, put_bytes: alias.bytes, children: alias.destinations.join(',') } : {};
  }
  const { contents, counters, journal } = queue;
  const children = queues.children.get(name);
  return {
    items: contents.length,
    bytes: contents.bytes,
    total_items: counters.added,
    logsize: journal?.currentSize ?? 0,
    expired_items: counters.expired,
    mem_items: contents.memoryLength,
    mem_bytes: contents.memoryBytes,
    age: contents.bytes === 0 || queue.lastReadAddedAt === 0 ? 0 : Math.max(0, Date.now() - queue.lastReadAddedAt),
    discarded: counters.discarded,
    waiters: queue.waiters.size,
    open_transactions: contents.openCount,
    transactions: counters.opened,
    canceled_transactions: counters.returned,
    total_flushes: counters.flushes,
    journal_rewrites: journal?.rewrites ?? 0,
    journal_rotations: journal?.rotations ?? 0,
    ...(children && { children: [...children].map((child) => child.name).join(',') }),
  };
}

/** What `dump_stats` tells of these names, or of all: each with its fields as `field=value`. */
export function dumpStats(queues: Queues, names: readonly string[]): [string, string[]][] {
  return (names.length > 0 ? names : queueNames(queues)).map((name) => [
    name,
    Object.entries(queueStats(queues, name)).map(([field, value]) => `${field}=${value}`),
  ]);
}

/** The lines of the `stats` command. */
export function allStats(queues: Queues): [string, string | number][] {
  const lines = Object.entries(serverStats(queues));
  for (const name of queueNames(queues)) {
    for (const [field, value] of Object.entries(queueStats(queues, name)))
      lines.push([`queue_${name}_${field}`, value]);
  }
  return lines;
}
