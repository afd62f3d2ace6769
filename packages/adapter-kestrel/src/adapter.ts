import {
  type Adapter,
  type AdapterCapabilities,
  type AdapterContext,
  type Claim,
  type ClaimRequest,
  type Finding,
  type NewRecord,
  type Outcome,
  type ReceiptStatuses,
  type SendResults,
  type SendToken,
  type StoreStats,
  systemClock,
  within,
} from '@ackord/core';
import { type Cluster, unlessAborted } from './cluster.ts';
import { diagnose } from './diagnose.ts';
import type { Hold } from './hold.ts';
import type { Tools } from './ladder.ts';
import { Names } from './names.ts';
import { Placement } from './placement.ts';
import { Queue } from './queue.ts';
import { renew, settle } from './settle.ts';
import { Writer } from './writer.ts';

/** How long closing waits for a move, which would otherwise leave its items in two places. */
const CLOSING_MS = 1500;
/** What is known of a queue is forgotten once it has been unused for this long. */
const FORGET_MS = 60_000;

/** Queues on one or more Kestrel servers. */
export class KestrelAdapter implements Adapter<Hold> {
  readonly name = 'kestrel';
  readonly capabilities: AdapterCapabilities<Hold>;
  readonly #cluster: Cluster;
  readonly #names: Names;
  readonly #tools: Tools;
  readonly #queues = new Map<string, Queue>();
  #forgotAt = performance.now();
  #closing: Promise<void> | undefined;

  constructor(cluster: Cluster, { namespace, clock, onError }: AdapterContext) {
    this.capabilities = { bare: true, lapses: cluster.servers.every((server) => server.leases) };
    this.#cluster = cluster;
    this.#names = new Names(namespace);
    this.#tools = { clock, onError, writer: new Writer(cluster) };
  }

  send(name: string, records: readonly NewRecord[], token: SendToken, signal?: AbortSignal): Promise<SendResults> {
    return this.#cluster.until(signal, async () => {
      const queue = this.#queue(name);
      const results = await this.#tools.writer.send(queue.entriesOf(records), token, signal);
      if (records.some(({ delay, at }) => delay !== undefined || at !== undefined)) queue.noteDelayed();
      return results;
    });
  }

  claim(name: string, request: ClaimRequest, signal?: AbortSignal): Promise<Claim<Hold>> {
    return this.#cluster.until(signal, async () => this.#queue(name).claim(request, signal));
  }

  settle(name: string, outcomes: readonly Outcome<Hold>[], signal?: AbortSignal): Promise<ReceiptStatuses> {
    return this.#cluster.until(signal, async () => settle(this.#queue(name), outcomes, this.#tools));
  }

  renew(_name: string, holds: readonly Hold[], lease: number, signal?: AbortSignal): Promise<ReceiptStatuses> {
    // The core gives a renewal as little as a second, which is too soon to drop a connection and its item with it.
    return unlessAborted(signal, () => renew(holds, lease, this.#cluster.servers.length > 1));
  }

  isLost(hold: Hold): boolean {
    return hold.connection.failure !== undefined;
  }

  watch(name: string, wake: () => void): () => void {
    return this.#closing ? () => {} : this.#queue(name).watch(wake);
  }

  stats(name: string, signal?: AbortSignal): Promise<StoreStats> {
    return this.#cluster.until(signal, async () => this.#queue(name).stats());
  }

  purge(name: string, signal?: AbortSignal): Promise<number> {
    return this.#cluster.until(signal, async () => this.#queue(name).purge(signal));
  }

  queues(signal?: AbortSignal): Promise<string[]> {
    return this.#cluster.until(signal, async () => {
      const servers = await this.#cluster.askAll(async (server) => [...(await server.counts())]);
      const occupied = servers.flat().filter(([, { items, open }]) => items + open > 0);
      return [...new Set(occupied.flatMap(([name]) => this.#names.queueOf(name) ?? []))];
    });
  }

  diagnose(signal?: AbortSignal): Promise<Finding[]> {
    return this.#cluster.until(signal, async () => {
      const findings = this.#cluster.servers.map((server) => diagnose(server, this.#names, this.#tools.clock));
      return (await Promise.all(findings)).flat();
    });
  }

  close(): Promise<void> {
    this.#closing ??= (async () => {
      await within(systemClock, CLOSING_MS, Promise.all(Array.from(this.#queues.values(), (queue) => queue.close())));
      this.#cluster.close();
    })();
    return this.#closing;
  }

  #queue(name: string): Queue {
    const now = performance.now();
    if (now - this.#forgotAt > FORGET_MS) {
      for (const [key, { isWatched, usedAt }] of this.#queues) {
        if (!isWatched && usedAt < this.#forgotAt) this.#queues.delete(key);
      }
      this.#forgotAt = now;
    }
    let queue = this.#queues.get(name);
    if (!queue) {
      queue = new Queue(this.#cluster, new Placement(this.#names, name), this.#tools);
      this.#queues.set(name, queue);
    }
    queue.usedAt = now;
    return queue;
  }
}
