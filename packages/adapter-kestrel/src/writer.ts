import { RefusedError, type SendResults, type SendToken, StoreError, UnavailableError } from '@ackord/core';
import type { Cluster } from './cluster.ts';
import type { Entry } from './protocol/connection.ts';
import type { Server } from './server.ts';

/** What is known of an entry: that it is stored, or the gravest reason to think not, or nothing yet. */
export type Fate = 'stored' | Error | undefined;

/** What a sender's last batch came to. Kestrel remembers no token, so this side does. */
interface Batch {
  readonly sequence: number;
  readonly fates: Fate[];
  /** Picks the server that is tried first. */
  turn: number;
  writing?: Promise<void>;
}

const REMEMBERED_SENDERS = 1000;
/** A batch is spread over several servers only in parts of at least this many. */
const SMALLEST_PART = 100;
/** How long a server that refused an item is the last choice for its queue. */
const SHUNNED_MS = 1000;

/** A refusal is final, an outage is worth another try, and an unanswered write may have happened. */
function gravity(fate: Fate): number {
  if (fate === undefined) return 0;
  if (fate instanceof RefusedError) return 1;
  if (fate instanceof UnavailableError) return 2;
  return fate === 'stored' ? 4 : 3;
}

/** Stores items on whichever server takes them. */
export class Writer {
  readonly #cluster: Cluster;
  readonly #batches = new Map<string, Batch>();
  readonly #shunned = new Map<Server, { names: Set<string>; until: number }>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** The contract's `send`. When a batch is repeated, only what no server has confirmed is written again. */
  async send(entries: readonly Entry[], token: SendToken, signal: AbortSignal | undefined): Promise<SendResults> {
    const batch = this.#batchFor(token, entries.length);
    if (batch.writing) await batch.writing;
    batch.writing = this.#spread(entries, batch, signal);
    await batch.writing;

    const { fates } = batch;
    if (fates.every((fate) => fate === 'stored')) return undefined;
    signal?.throwIfAborted();
    const failure = fates.find((fate) => gravity(fate) === 3) ?? fates.find((fate) => gravity(fate) === 2);
    if (failure instanceof UnavailableError && fates.includes('stored')) {
      throw new StoreError(`Only part of a batch was stored: ${failure.message}`, { cause: failure });
    }
    if (failure) throw failure;
    return fates.map((fate) => (fate instanceof Error ? { status: 'refused', error: fate } : { status: 'stored' }));
  }

  /** Stores copies of items that are held on `home`, there if it will take them. */
  async copy(entries: readonly Entry[], home: Server): Promise<Fate[]> {
    const fates: Fate[] = entries.map(() => undefined);
    const others = this.#cluster.usable().filter((server) => server !== home);
    await this.#write(entries, [...entries.keys()], fates, [home, ...others]);
    return fates;
  }

  #batchFor({ sender, sequence }: SendToken, size: number): Batch {
    const last = this.#batches.get(sender);
    if (last && sequence < last.sequence) throw new StoreError('A later batch of this sender has been sent');
    if (last?.sequence === sequence) return last;
    const turn = last?.turn ?? Math.floor(Math.random() * 2 ** 20);
    const batch = { sequence, fates: new Array<Fate>(size).fill(undefined), turn };
    this.#batches.delete(sender);
    this.#batches.set(sender, batch);
    if (this.#batches.size > REMEMBERED_SENDERS) this.#batches.delete(this.#batches.keys().next().value as string);
    return batch;
  }

  /** Parts go one after another, so that one which has to try a second server still arrives ahead of the next. */
  async #spread(entries: readonly Entry[], batch: Batch, signal: AbortSignal | undefined): Promise<void> {
    const { fates } = batch;
    const left = [...entries.keys()].filter((index) => fates[index] !== 'stored');
    for (const index of left) if (gravity(fates[index]) < 3) fates[index] = undefined;
    const parts = Math.max(1, Math.min(this.#cluster.usable().length, Math.floor(left.length / SMALLEST_PART)));
    const size = Math.ceil(left.length / parts);
    for (let start = 0; start < left.length; start += size) {
      const part = left.slice(start, start + size);
      const { name } = entries[part[0] as number] as Entry;
      await this.#write(entries, part, fates, this.#byPreference(name, batch.turn++), signal);
      // The rest would overtake this part when it is repeated.
      if (part.some((index) => gravity(fates[index]) === 2 || gravity(fates[index]) === 3)) return;
    }
  }

  /** Offers the entries at `indexes` to each server in turn, until all are stored. */
  async #write(
    entries: readonly Entry[],
    indexes: readonly number[],
    fates: Fate[],
    servers: readonly Server[],
    signal?: AbortSignal,
  ): Promise<void> {
    const note = (index: number, fate: Fate) => {
      if (gravity(fate) > gravity(fates[index])) fates[index] = fate;
    };
    let left = indexes;
    for (const server of servers) {
      if (left.length === 0 || signal?.aborted) return;
      const offered = left;
      const answered = new Set<number>();
      let refusal: Error | undefined;
      try {
        const batch = offered.map((index) => entries[index] as Entry);
        await server.shared().set(batch, (position, stored) => {
          const index = offered[position] as number;
          if (stored) return note(index, 'stored');
          refusal ??= new RefusedError(
            `Kestrel at ${server.address} answered NOT_STORED: the queue or the disk is full, or the item is too large`,
          );
          answered.add(index);
          note(index, refusal);
        });
      } catch (error) {
        for (const index of offered) if (!answered.has(index)) note(index, error as Error);
      }
      left = offered.filter((index) => fates[index] !== 'stored');
      for (const index of left) this.#shun(server, (entries[index] as Entry).name);
    }
  }

  #byPreference(name: string, turn: number): readonly Server[] {
    const servers = this.#cluster.usable(turn);
    if (this.#shunned.size === 0) return servers;
    for (const [server, { until }] of this.#shunned) if (until < performance.now()) this.#shunned.delete(server);
    const shunned = servers.filter((server) => this.#shunned.get(server)?.names.has(name));
    return [...servers.filter((server) => !shunned.includes(server)), ...shunned];
  }

  #shun(server: Server, name: string): void {
    const shunned = this.#shunned.get(server) ?? { names: new Set<string>(), until: performance.now() + SHUNNED_MS };
    this.#shunned.set(server, shunned);
    shunned.names.add(name);
  }
}
