import { setImmediate as endOfTurn } from 'node:timers/promises';
import type { ReceiptStatus } from '@ackord/core';
import { Hold, release, sortAsWritten } from './hold.ts';
import type { Server } from './server.ts';

/** The most reads that are opened at once. */
export const WIDEST_WAVE = 256;
/** More than this would overflow the listen backlog of stock Kestrel, which is 50. */
const NEW_CONNECTIONS_AT_ONCE = 32;
/** After a bare item, this many must be stamped before reads go in parallel again. */
const CAUTIOUS_ITEMS = 1000;

/** What a read may take. */
export interface Allowance {
  readonly max: number;
  readonly maxBytes: number;
  readonly lease: number;
  /** No further wave starts after this, by `performance.now()`, since the first items' leases are running. */
  readonly stopAt: number;
  readonly signal?: AbortSignal | undefined;
}

interface Ack {
  readonly hold: Hold;
  readonly resolve: (status: ReceiptStatus) => void;
}

export const sizeOf = (holds: readonly Hold[]) => holds.reduce((sum, hold) => sum + hold.item.payload.length, 0);

/** Reads one Kestrel queue, in waves of parallel opens. */
export class Reader {
  /** Whether the last wave found the queue empty. */
  dry = true;
  /** How large the next items are likely to be. */
  itemBytes = 1;

  readonly #server: Server;
  readonly #name: string;
  #width = 1;
  #cautiousFor = 0;
  /** Acks that wait, until the end of this turn of the event loop, for an open to share a request with. */
  #acks: Ack[] = [];

  constructor(server: Server, name: string) {
    this.#server = server;
    this.#name = name;
  }

  /** Holds items from the front, in order. */
  async take({ max, maxBytes, lease, stopAt, signal }: Allowance): Promise<Hold[]> {
    if (!this.dry && this.#acks.length === 0 && this.#server.holds.size > 0) await endOfTurn();
    const holds: Hold[] = [];
    let bytes = 0;
    try {
      do {
        // Only stamps can order a wave. So bare items are read one by one, and so is a first item, which may be bare.
        const width = this.dry || this.#cautiousFor > 0 ? 1 : this.#width;
        const fitting = Math.ceil((maxBytes - bytes) / this.itemBytes);
        const acks = this.#acks.length;
        const count = Math.min(width, max - holds.length, Math.max(1, fitting), this.#server.room + acks);
        if (count <= 0 || signal?.aborted) break;
        const wave = await this.open(count, lease);
        holds.push(...wave);
        bytes += sizeOf(wave);
        if (wave.length < count && this.dry) this.#width = Math.max(1, holds.length >> 1);
        else this.#width = Math.min(WIDEST_WAVE, Math.max(this.#width, 2 * holds.length));
        if (wave.some((hold) => hold.item.tooNew)) break;
      } while (!this.dry && bytes < maxBytes && performance.now() < stopAt);
    } catch (error) {
      if (holds.length === 0) throw error;
    }
    return keepFront(sortAsWritten(holds), maxBytes);
  }

  /** Opens up to `count` reads at once, and returns those that got an item. Throws only if none was answered. */
  open(count: number, lease: number): Promise<Hold[]> {
    const server = this.#server;
    const option = Hold.leaseOption(server, lease);
    const keys = [`${this.#name}/open${option}`, `${this.#name}/close/open${option}`] as const;
    const width = Math.min(count, this.#acks.length + server.spareConnections + NEW_CONNECTIONS_AT_ONCE);
    const holds: Hold[] = [];
    const filled = new Set<Hold>();
    let left = width;
    let missed = false;
    let failure: unknown;

    return new Promise((resolve, reject) => {
      const answered = () => {
        if (--left > 0) return;
        if (failure && filled.size === 0 && !missed) return reject(failure);
        const wave = holds.filter((hold) => filled.has(hold));
        this.#learnFrom(wave, missed || failure !== undefined);
        resolve(wave);
      };
      while (holds.length < width) {
        const ack = this.#nextAck();
        const hold = new Hold(server, this.#name, lease, ack?.hold.connection);
        holds.push(hold);
        hold.connection.get(keys[ack ? 1 : 0]).then(
          (value) => {
            ack?.resolve('done');
            if (hold.fill(value)) filled.add(hold);
            else missed = true;
            answered();
          },
          (error) => {
            ack?.resolve(ack.hold.interrupted(error));
            hold.connection.fail(error);
            hold.end();
            failure ??= error;
            answered();
          },
        );
      }
    });
  }

  /** Closes a read of this queue. Call `beginSettling` first. */
  confirm(hold: Hold): Promise<ReceiptStatus> {
    return new Promise((resolve) => {
      if (this.#acks.push({ hold, resolve }) === 1) setImmediate(() => this.#flushAcks());
    });
  }

  #flushAcks(): void {
    for (const ack of this.#acks.splice(0)) closeAlone(ack);
  }

  /** An ack whose connection passes to the next hold. */
  #nextAck(): Ack | undefined {
    for (let ack = this.#acks.pop(); ack; ack = this.#acks.pop()) {
      if (this.#server.isReusable(ack.hold.connection)) {
        this.#server.holds.delete(ack.hold);
        return ack;
      }
      closeAlone(ack);
    }
    return undefined;
  }

  #learnFrom(wave: readonly Hold[], dry: boolean): void {
    this.dry = dry;
    if (wave.length > 0) this.itemBytes = Math.max(1, sizeOf(wave) / wave.length);
    const hasBare = wave.some((hold) => hold.item.stamp === undefined);
    this.#cautiousFor = hasBare ? CAUTIOUS_ITEMS : Math.max(0, this.#cautiousFor - wave.length);
  }
}

function closeAlone({ hold, resolve }: Ack): void {
  void hold.finish('close').then(resolve);
}

/** Gives back what a wave took beyond `maxBytes`, or from an item that this release cannot read. */
async function keepFront(holds: Hold[], maxBytes: number): Promise<Hold[]> {
  let bytes = 0;
  const end = holds.findIndex(({ item }, index) => {
    const isBeyond = index > 0 && bytes >= maxBytes;
    bytes += item.payload.length;
    return isBeyond || item.tooNew;
  });
  if (end < 0) return holds;
  await release(holds.slice(end));
  if (end === 0) throw holds[0]?.item.tooNew;
  return holds.slice(0, end);
}
