import {
  type Claim,
  type ClaimRequest,
  FormatError,
  type StoredRecord,
  type StoreStats,
  systemClock,
  type Timing,
  within,
} from '@ackord/core';
import type { Cluster } from './cluster.ts';
import { type Hold, release, sortAsWritten } from './hold.ts';
import type { Tools } from './ladder.ts';
import type { Placement } from './placement.ts';
import type { Entry } from './protocol/connection.ts';
import type { Allowance } from './reader.ts';
import { type Server, UPKEEP_MS } from './server.ts';
import { isSpent, less, Shard } from './shard.ts';

/** A fast consumer asks for thousands, which would take as many connections and be no faster. */
const MOST_FROM_A_SERVER = 64;
const LONGEST_CLAIM_MS = 2000;

/** One queue, across all servers. */
export class Queue {
  readonly placement: Placement;
  /** By `performance.now()`. */
  usedAt = 0;
  readonly #cluster: Cluster;
  readonly #tools: Tools;
  readonly #shards = new Map<Server, Shard>();
  readonly #watchers = new Set<{ wake: () => void }>();
  #turn = Math.floor(Math.random() * 2 ** 20);

  constructor(cluster: Cluster, placement: Placement, tools: Tools) {
    this.placement = placement;
    this.#cluster = cluster;
    this.#tools = tools;
  }

  get isWatched(): boolean {
    return this.#watchers.size > 0;
  }

  on(server: Server): Shard {
    let shard = this.#shards.get(server);
    if (!shard) {
      shard = new Shard(server, this.placement, this.#tools, () => this.#wake());
      this.#shards.set(server, shard);
    }
    return shard;
  }

  entriesOf(records: readonly (StoredRecord & Timing)[]): Entry[] {
    const now = this.#tools.clock.now();
    return records.map((record) => this.placement.ofRecord(record, now));
  }

  async claim(request: ClaimRequest, signal: AbortSignal | undefined): Promise<Claim<Hold>> {
    const { maxBytes, lease } = request;
    const stopAt = performance.now() + Math.min(lease / 4, LONGEST_CLAIM_MS);
    const shards = this.#cluster.usable(this.#turn++).map((server) => this.on(server));
    const allowance = {
      max: Math.min(request.max, MOST_FROM_A_SERVER * shards.length),
      maxBytes,
      lease,
      stopAt,
      signal,
    };
    const holds = await (shards.length === 1 ? (shards[0] as Shard).take(allowance) : this.#share(shards, allowance));
    if (request.includeDelayed && shards.every((shard) => shard.reader.dry)) {
      holds.push(...(await this.#takeDelayed(shards, less(allowance, holds), holds.length > 0)));
    }
    if (signal?.aborted) {
      await release(holds);
      throw signal.reason;
    }

    const now = this.#tools.clock.now();
    const times = shards.flatMap((shard) => shard.ladder.nextAt ?? []);
    const records = holds.map((hold) => hold.handOver(now));
    return { records, now, nextDueAt: times.length > 0 ? Math.min(...times) : undefined };
  }

  watch(wake: () => void): () => void {
    const watcher = { wake };
    this.#watchers.add(watcher);
    for (const server of this.#cluster.servers) this.on(server).listener.start();
    queueMicrotask(() => this.#watchers.has(watcher) && wake());
    return () => {
      this.#watchers.delete(watcher);
      if (!this.isWatched) for (const shard of this.#shards.values()) shard.listener.stop();
    };
  }

  /** This process has delayed an item, which no listener would notice at once. */
  noteDelayed(): void {
    for (const shard of this.#shards.values()) shard.ladder.expire();
    this.#wake();
  }

  /** Counts on the servers that are up. */
  async stats(): Promise<StoreStats> {
    const parts = await this.#cluster.askAll((server) => this.on(server).stats());
    const sum = (state: 'ready' | 'delayed' | 'active') => parts.reduce((total, part) => total + part[state], 0);
    const ages = parts.flatMap((part) => part.oldestReadyMs ?? []);
    const counts = { ready: sum('ready'), delayed: sum('delayed'), active: sum('active') };
    return ages.length > 0 ? { ...counts, oldestReadyMs: Math.max(...ages) } : counts;
  }

  /** Needs every server: what one that is down holds would otherwise come back after a purge that seemed to work. */
  async purge(signal: AbortSignal | undefined): Promise<number> {
    const { servers } = this.#cluster;
    if (servers.length > 1) await Promise.all(servers.map((server) => server.shared().version()));
    const counts = await Promise.all(servers.map((server) => this.on(server).purge(signal)));
    return counts.reduce((total, count) => total + count, 0);
  }

  /** Stops listening, and resolves once no item is halfway through a move. */
  async close(): Promise<void> {
    this.#watchers.clear();
    await Promise.all(Array.from(this.#shards.values(), (shard) => shard.close()));
  }

  #wake(): void {
    for (const { wake } of this.#watchers) wake();
  }

  /** Asks every server for an equal share, and then asks those that filled theirs for what is still missing. */
  async #share(shards: readonly Shard[], allowance: Allowance): Promise<Hold[]> {
    const holds: Hold[] = [];
    const failures: unknown[] = [];
    let waiting = shards;
    for (let left = allowance; waiting.length > 0 && !isSpent(left); left = less(allowance, holds)) {
      const { max, maxBytes } = left;
      const asked = waiting.slice(0, max);
      const filled: Shard[] = [];
      const takes = asked.map(async (shard, index) => {
        const share = Math.floor(max / asked.length) + (index < max % asked.length ? 1 : 0);
        try {
          const taken = await unlessLagging(shard, { ...allowance, max: share, maxBytes: maxBytes / asked.length });
          holds.push(...taken);
          if (taken.length > 0 && !shard.reader.dry) filled.push(shard);
        } catch (error) {
          failures.push(error);
        }
      });
      await Promise.all(takes);
      waiting = [...waiting.slice(max), ...filled];
      if (holds.length > 0 && performance.now() > allowance.stopAt) break;
    }
    if (holds.length === 0 && failures.length >= shards.length) throw failures[0];
    for (const failure of failures) if (failure instanceof FormatError) this.#tools.onError(failure);
    return sortAsWritten(holds);
  }

  async #takeDelayed(shards: readonly Shard[], allowance: Allowance, holdsOthers: boolean): Promise<Hold[]> {
    const holds: Hold[] = [];
    try {
      for (const shard of shards) {
        const left = less(allowance, holds);
        if (!isSpent(left)) holds.push(...(await shard.takeDelayed(left)));
      }
    } catch (error) {
      if (!holdsOthers && holds.length === 0) throw error;
    }
    return holds.sort((a, b) => (a.item.dueAt ?? 0) - (b.item.dueAt ?? 0));
  }
}

/** A server that has gone silent must not hold up what the others have given. Its late answer is released. */
async function unlessLagging(shard: Shard, allowance: Allowance): Promise<Hold[]> {
  const taking = shard.take(allowance);
  while (!(await within(systemClock, UPKEEP_MS, taking))) {
    if (!shard.server.lagging) continue;
    taking.then(release, () => {});
    return [];
  }
  return taking;
}
