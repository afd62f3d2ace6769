import type { Config } from '../config.ts';
import type { Disk } from '../journal/disk.ts';
import type { Segment } from '../journal/folder.ts';
import { Receipt } from '../journal/receipt.ts';
import type { Item } from '../journal/records.ts';
import { parentOf } from '../names.ts';
import { newCounters } from '../stats.ts';
import { Turn } from '../turn.ts';
import type { MemoryBudget } from './backlog.ts';
import { Queue, type QueueHost } from './queue.ts';

export interface Alias {
  destinations: string[];
  items: number;
  bytes: number;
}

/** Every queue and alias, by name. */
export class Queues implements QueueHost {
  readonly disk: Disk;
  readonly turn = new Turn();
  readonly budget: MemoryBudget;
  readonly counters = newCounters();
  readonly startedAt = Date.now();
  readonly byName = new Map<string, Queue>();
  /** Fanout children, by their parent's name. */
  readonly children = new Map<string, Set<Queue>>();
  aliases = new Map<string, Alias>();
  config: Config;

  constructor(config: Config, disk: Disk) {
    this.config = config;
    this.disk = disk;
    this.budget = { free: config.maxMemory };
    this.configure(config);
  }

  recover(): void {
    for (const [name, files] of this.disk.folder.recover(this.disk.log)) this.#create(name, files);
  }

  configure(config: Config): void {
    const before = this.aliases;
    this.config = config;
    this.aliases = new Map();
    for (const [name, destinations] of config.aliases) {
      this.aliases.set(name, { items: 0, bytes: 0, ...before.get(name), destinations });
    }
    for (const queue of this.byName.values()) queue.configure(config.settingsFor(queue.name));
  }

  /** Creates the queue if need be. The name must be a legal one. */
  queue(name: string): Queue {
    return this.byName.get(name) ?? this.#create(name);
  }

  add(name: string, item: Item): Receipt {
    const alias = this.aliases.get(name);
    if (alias) {
      alias.items++;
      alias.bytes += item.size;
      return Receipt.all(alias.destinations.map((destination) => this.add(destination, item)));
    }
    const children = this.children.get(name);
    if (!children) return this.queue(name).add(item);
    // As in Kestrel, a child's limits do not hold up its parent. A child's disk does.
    const copies = [...children].map((child) => child.add(item)).filter((receipt) => receipt !== Receipt.refused);
    return Receipt.all([...copies, this.queue(name).add(item)]);
  }

  delete(name: string): void {
    const queue = this.byName.get(name);
    if (!queue) return;
    queue.erase();
    this.byName.delete(name);
    this.counters.queue_deletes++;
    const parent = parentOf(name) ?? '';
    const siblings = this.children.get(parent);
    if (siblings?.delete(queue) && siblings.size === 0) this.children.delete(parent);
  }

  sweep(): void {
    const now = Date.now();
    for (const queue of this.byName.values()) {
      queue.sweep(now);
      if (now <= queue.createdAt + queue.settings.maxQueueAge || !queue.isVacant) continue;
      try {
        this.delete(queue.name);
        this.counters.queue_expires++;
      } catch (error) {
        this.disk.complain('delete', queue.name, error);
      }
    }
  }

  /** Writes and syncs every journal, and closes its file. */
  async close(): Promise<void> {
    for (const queue of this.byName.values()) queue.close();
    await Promise.all([this.disk.syncs.idle(), this.disk.packs.idle()]);
    for (const queue of this.byName.values()) queue.journal?.rest();
  }

  #create(name: string, files?: Segment[]): Queue {
    const queue = new Queue(name, this.config.settingsFor(name), this, files);
    const parent = parentOf(name);
    if (parent !== undefined) {
      // A child is a subscription, which must outlast a restart even while it is empty.
      if (!files) queue.journal?.create();
      this.children.set(parent, (this.children.get(parent) ?? new Set<Queue>()).add(queue));
    }
    this.byName.set(name, queue);
    this.counters.queue_creates++;
    return queue;
  }
}
