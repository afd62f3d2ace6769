import type { Socket } from 'node:net';
import type { Fate, Receipt } from '../journal/receipt.ts';
import { Item } from '../journal/records.ts';
import type { Sender, Turn } from '../turn.ts';

/** A connection is served no further while this much of its replies is unsent. */
export const MAX_UNREAD_BYTES = 1024 * 1024;

const SCRATCH_SIZE = 128 * 1024;
/** What a set's reply counts for until it is known. */
const AWAITED_SIZE = 16;

/** Replies are joined here. The kernel nearly always takes them at once; a socket that has to wait keeps the buffer. */
let scratch = Buffer.allocUnsafeSlow(SCRATCH_SIZE);

/** A reply that depends on what becomes of a set. With none to give, the connection is cut. */
export interface Awaited {
  readonly receipt: Receipt;
  readonly replies: Readonly<Record<Fate, string | undefined>>;
}

export interface OutboxOwner {
  /** The kernel has taken replies. */
  sent(bytes: number): void;
  /** A set's fate is unknown, which the protocols can only say by hanging up. */
  cut(): void;
}

/** One connection's replies, in order. Strings hold one byte per character. */
export class Outbox implements Sender {
  readonly #socket: Socket;
  readonly #turn: Turn;
  readonly #owner: OutboxOwner;
  #parts: (string | Item | Awaited)[] = [];
  #bytes = 0;
  #isListed = false;
  #waitingFor: 'disk' | 'client' | undefined;

  constructor(socket: Socket, turn: Turn, owner: OutboxOwner) {
    this.#socket = socket;
    this.#turn = turn;
    this.#owner = owner;
  }

  get isFull(): boolean {
    return this.#bytes >= MAX_UNREAD_BYTES;
  }

  get isEmpty(): boolean {
    return this.#parts.length === 0 && this.#waitingFor === undefined;
  }

  /** Whether replies are held up by the server, and not by a client that does not read. */
  get isHeld(): boolean {
    return this.#parts.length > 0 && this.#waitingFor !== 'client';
  }

  push(part: string | Item | Awaited): void {
    this.#parts.push(part);
    this.#bytes += sizeOf(part);
    this.#list();
  }

  send(): void {
    this.#isListed = false;
    if (!this.#socket.writable) return;
    const parts = this.#parts;
    let total = 0;
    let used = 0;
    let index = 0;
    for (; index < parts.length; index++) {
      const part = parts[index] as string | Item | Awaited;
      const ready = typeof part === 'string' || part instanceof Item ? part : this.#resolve(part);
      if (ready === undefined) break;
      const size = sizeOf(ready);
      if (used + size > SCRATCH_SIZE) {
        this.#writeScratch(used);
        used = 0;
        if (this.#socket.writableLength > 0) break;
      }
      if (size > SCRATCH_SIZE) this.#socket.write(typeof ready === 'string' ? ready : ready.payload, 'latin1');
      else {
        if (typeof ready === 'string') writeText(ready, used);
        else ready.copyTo(scratch, used);
        used += size;
      }
      total += size;
      this.#bytes -= sizeOf(part);
    }
    this.#writeScratch(used);
    this.#parts = index === parts.length ? [] : parts.slice(index);
    if (this.#waitingFor === undefined && this.#socket.writableLength > 0) {
      this.#waitingFor = 'client';
      this.#socket.write('', this.#resume);
    }
    this.#owner.sent(total);
  }

  #resolve({ receipt, replies }: Awaited): string | undefined {
    if (receipt.fate === undefined) {
      this.#waitingFor = 'disk';
      receipt.watch(this.#resume);
      return undefined;
    }
    const reply = replies[receipt.fate];
    if (reply === undefined) process.nextTick(() => this.#owner.cut());
    return reply;
  }

  #writeScratch(length: number): void {
    if (length === 0) return;
    this.#socket.write(scratch.subarray(0, length));
    if (this.#socket.writableLength > 0) scratch = Buffer.allocUnsafeSlow(SCRATCH_SIZE);
  }

  readonly #resume = (): void => {
    this.#waitingFor = undefined;
    this.#list();
  };

  #list(): void {
    if (this.#isListed || this.#waitingFor !== undefined) return;
    this.#isListed = true;
    this.#turn.willSend(this);
  }
}

function sizeOf(part: string | Item | Awaited): number {
  if (typeof part === 'string') return part.length;
  return part instanceof Item ? part.size : AWAITED_SIZE;
}

/** Most replies are so short that a loop beats a call into the runtime. */
function writeText(text: string, offset: number): void {
  if (text.length > 48) scratch.write(text, offset, 'latin1');
  else for (let i = 0; i < text.length; i++) scratch[offset + i] = text.charCodeAt(i);
}
