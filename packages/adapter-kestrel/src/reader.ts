import { Acks } from './acks.ts';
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

const decode = (hold: Hold) => hold.decode();
/**
 * When a client dies in mid-wave, each of its opens in turn takes the item that the one before has just returned. So the
 * server counts a third or later lapse only if it has heard that the item arrived.
 */
const needsProof = (hold: Hold) => hold.lapses >= 2;
const isBare = (hold: Hold) => hold.item.stamp === undefined;

export const sizeOf = (holds: readonly Hold[]) => holds.reduce((sum, hold) => sum + hold.item.payload.length, 0);

/** Reads one Kestrel queue, in waves of parallel opens. */
export class Reader {
  /** Whether the last wave found the queue empty. */
  dry = true;
  /** How large the next items are likely to be. */
  itemBytes = 1;
  readonly acks = new Acks();

  readonly #server: Server;
  readonly #name: string;
  #width = 1;
  #cautiousFor = 0;
  #failedOpens = 0;

  constructor(server: Server, name: string) {
    this.#server = server;
    this.#name = name;
  }

  /** Holds items from the front, in order. */
  take(allowance: Allowance): Promise<Hold[]> {
    return this.acks.during(() => this.#take(allowance), !this.dry && this.#server.holds.size > 0);
  }

  async #take({ max, maxBytes, lease, stopAt, signal }: Allowance): Promise<Hold[]> {
    const holds: Hold[] = [];
    const failedOpens = this.#failedOpens;
    let bytes = 0;
    try {
      do {
        // Only stamps can order a wave. So bare items are read one by one, and so is a first item, which may be bare.
        const width = this.dry || this.#cautiousFor > 0 ? 1 : this.#width;
        const fitting = Math.ceil((maxBytes - bytes) / this.itemBytes);
        const room = this.#server.room + this.acks.count;
        const count = Math.min(width, max - holds.length, Math.max(1, fitting), room);
        // With no room it is unknown whether the queue is empty, and listening would only wake us in a loop.
        if (room <= 0) this.dry = false;
        if (count <= 0 || signal?.aborted) break;
        let wave = await this.open(count, lease, decode);
        // Bare items took this wave by surprise. The server knows their order, and restores it for leased reads.
        if (this.#server.leases && wave.length > 1 && wave.some(isBare)) {
          await release(wave);
          wave = await this.open(1, lease);
        }
        if (wave.some(needsProof)) await Promise.all(wave.filter(needsProof).map((hold) => hold.extend(lease)));
        holds.push(...wave);
        bytes += sizeOf(wave);
        if (wave.length < count && this.dry) this.#width = Math.max(1, holds.length >> 1);
        else this.#width = Math.min(WIDEST_WAVE, Math.max(this.#width, 2 * holds.length));
        if (wave.some((hold) => hold.item.tooNew)) break;
      } while (!this.dry && bytes < maxBytes && performance.now() < stopAt);
    } catch (error) {
      if (holds.length === 0) throw error;
    }
    // Connections seldom break alone, and the items of those that did are with other consumers by now.
    const sound = this.#failedOpens > failedOpens ? await stillHeld(holds, lease) : holds;
    return keepFront(sortAsWritten(sound), maxBytes);
  }

  /** Opens up to `count` reads at once, and returns those that got an item. Throws only if none was answered. */
  open(count: number, lease: number, onItem?: (hold: Hold) => void): Promise<Hold[]> {
    const server = this.#server;
    const option = server.leases ? `${Hold.leaseOption(server, lease)}/proof` : '';
    const keys = [`${this.#name}/open${option}`, `${this.#name}/close/open${option}`] as const;
    const acks = this.acks.take(count);
    const width = Math.min(count, acks.length + server.spareConnections + NEW_CONNECTIONS_AT_ONCE);
    const holds: Hold[] = [];
    let left = width;
    let missed = false;
    let failure: unknown;

    return new Promise((resolve, reject) => {
      const answered = () => {
        if (--left > 0) return;
        const wave = holds.filter((hold) => hold.hasItem);
        if (failure && wave.length === 0 && !missed) return reject(failure);
        this.#learnFrom(wave, missed || failure !== undefined);
        resolve(wave);
      };
      while (holds.length < width) {
        const ack = acks[holds.length];
        const hold = new Hold(server, this.#name, lease, ack?.hold.connection);
        holds.push(hold);
        hold.connection.get(keys[ack ? 1 : 0]).then(
          (value) => {
            ack?.resolve('done');
            if (value) {
              hold.fill(value);
              onItem?.(hold);
            } else {
              hold.end();
              missed = true;
            }
            answered();
          },
          (error) => {
            ack?.resolve(ack.hold.interrupted(error));
            hold.connection.fail(error);
            hold.end();
            failure ??= error;
            this.#failedOpens++;
            answered();
          },
        );
      }
    });
  }

  #learnFrom(wave: readonly Hold[], dry: boolean): void {
    this.dry = dry;
    if (wave.length > 0) this.itemBytes = Math.max(1, sizeOf(wave) / wave.length);
    const hasBare = wave.some(isBare);
    this.#cautiousFor = hasBare ? CAUTIOUS_ITEMS : Math.max(0, this.#cautiousFor - wave.length);
  }
}

/** Throws if none is left, since an empty answer would say that the queue is empty. */
async function stillHeld(holds: readonly Hold[], lease: number): Promise<Hold[]> {
  const statuses = await Promise.all(holds.map((hold) => hold.extend(lease)));
  const sound = holds.filter((_, index) => statuses[index] === 'done');
  if (holds[0] && sound.length === 0) throw holds[0].connection.failure;
  return sound;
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
