import { type ReceiptStatus, type StoreStats, systemClock, within } from '@ackord/core';
import type { Hold } from './hold.ts';
import { decodeItem } from './item.ts';
import { Ladder, type Tools } from './ladder.ts';
import { Listener } from './listener.ts';
import type { Placement } from './placement.ts';
import { type Allowance, Reader, sizeOf } from './reader.ts';
import type { Server } from './server.ts';

/** The age of the head is not worth fetching an item larger than this. */
const LARGEST_PEEK = 256 * 1024;

/** Ready items wait for a move no longer than this, nor for more than half their lease. */
const MOVE_PATIENCE_MS = 500;

/** What is left of an allowance once `holds` are taken. */
export function less(allowance: Allowance, holds: readonly Hold[]): Allowance {
  return { ...allowance, max: allowance.max - holds.length, maxBytes: allowance.maxBytes - sizeOf(holds) };
}

export const isSpent = ({ max, maxBytes }: Allowance) => max <= 0 || maxBytes <= 0;

/** One queue on one server. */
export class Shard {
  readonly server: Server;
  readonly reader: Reader;
  readonly ladder: Ladder;
  readonly listener: Listener;
  readonly #placement: Placement;
  readonly #tools: Tools;

  constructor(server: Server, placement: Placement, tools: Tools, wake: () => void) {
    this.server = server;
    this.reader = new Reader(server, placement.ready);
    this.ladder = new Ladder(server, placement, tools);
    this.listener = new Listener(server, placement.ready, this.ladder, wake);
    this.#placement = placement;
    this.#tools = tools;
  }

  /** Holds ready items, while delayed ones move. A long move is waited for only if nothing is ready. */
  async take(allowance: Allowance): Promise<Hold[]> {
    const { ladder, reader } = this;
    const patientUntil = performance.now() + Math.min(allowance.lease / 2, MOVE_PATIENCE_MS);
    let advancing = ladder.isStale ? ladder.advance() : undefined;
    // If the server has failed, the read says so too.
    advancing?.catch(() => {});
    if (ladder.ready?.items) reader.itemBytes = Math.max(reader.itemBytes, ladder.ready.bytes / ladder.ready.items);

    const holds = await reader.take(allowance);
    if (holds.length > 0 && ladder.isBehind) return holds;
    try {
      if (holds.length > 0 && advancing && !(await within(systemClock, patientUntil - performance.now(), advancing))) {
        ladder.isBehind = true;
        return holds;
      }
      if (holds.length === 0 && reader.dry) advancing ??= ladder.advance();
      while ((await advancing) && reader.dry && !isSpent(less(allowance, holds))) {
        holds.push(...(await reader.take(less(allowance, holds))));
        if (holds.length > 0 || !ladder.mustMove || performance.now() > allowance.stopAt) break;
        advancing = ladder.advance();
      }
    } catch (error) {
      if (holds.length === 0) throw error;
    }
    if (reader.dry) this.listener.arm();
    return holds;
  }

  /** Holds delayed items where they wait, so that a release leaves them as they were. */
  takeDelayed(allowance: Allowance): Promise<Hold[]> {
    return this.ladder.atRest(async () => {
      await this.ladder.survey();
      const holds: Hold[] = [];
      for (const name of this.ladder.occupied) {
        const left = less(allowance, holds);
        if (isSpent(left)) break;
        try {
          holds.push(...(await new Reader(this.server, name).take(left)));
        } catch (error) {
          if (holds.length === 0) throw error;
        }
      }
      this.ladder.forget();
      return holds;
    });
  }

  stats(): Promise<StoreStats> {
    const { ready, rungs } = this.#placement;
    return this.ladder.atRest(async () => {
      const all = await this.server.counts([ready, ...rungs]);
      const sum = (names: readonly string[], field: 'items' | 'open' | 'bytes') =>
        names.reduce((total, name) => total + (all.get(name)?.[field] ?? 0), 0);
      const items = sum([ready], 'items');
      const canPeek = items > 0 && this.server.dialect.peeks && sum([ready], 'bytes') / items <= LARGEST_PEEK;
      return {
        ready: items,
        delayed: sum(rungs, 'items'),
        active: sum([ready, ...rungs], 'open'),
        oldestReadyMs: canPeek ? await this.#ageOfHead() : undefined,
      };
    });
  }

  remove(hold: Hold): Promise<ReceiptStatus> | ReceiptStatus {
    if (!hold.beginSettling()) return 'lost';
    return hold.name === this.#placement.ready ? this.reader.acks.add(hold) : hold.finish('close');
  }

  close(): Promise<unknown> {
    this.listener.stop();
    return this.ladder.close();
  }

  purge(signal: AbortSignal | undefined): Promise<number> {
    const { server } = this;
    // In the direction that items travel, so that another process's moves carry none past the purge.
    const names = [...this.#placement.rungs.toReversed(), this.#placement.ready];
    return this.ladder.atRest(async () => {
      const all = await server.counts(names);
      let deleted = 0;
      for (const name of names) {
        const items = all.get(name)?.items;
        signal?.throwIfAborted();
        if (items) deleted += await server.dialect.empty(server.shared(), name, items);
      }
      this.ladder.forget();
      return deleted;
    });
  }

  async #ageOfHead(): Promise<number | undefined> {
    const { ready } = this.#placement;
    const value = await this.server.shared().get(`${ready}/peek`);
    const { stamp, dueAt } = value ? decodeItem(value.data, ready) : {};
    if (stamp === undefined) return undefined;
    return Math.max(0, dueAt === undefined ? Date.now() - Math.floor(stamp / 1000) : this.#tools.clock.now() - dueAt);
  }
}
