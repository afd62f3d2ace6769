import type { Segment } from '../journal/folder.ts';
import type { Snapshot } from '../journal/pack.ts';
import { BLOCK_SIZE, Cursor } from '../journal/reader.ts';
import type { Item, Times } from '../journal/records.ts';

/** Roughly what an item costs besides its payload, so that tiny items cannot swamp the heap. */
const ITEM_OVERHEAD = 200;
const SMALL_BLOCK_SIZE = 16 * 1024;
const FEW_ITEMS = 32;

/** The memory left for waiting items, shared by all queues. */
export interface MemoryBudget {
  free: number;
}

/** Waiting items, oldest first. The first are in memory, and the rest are read from the journal as their turn comes. */
export class Backlog {
  length = 0;
  bytes = 0;
  memoryBytes = 0;
  readonly #budget: MemoryBudget;
  readonly #segments: readonly Segment[];
  /** The items in memory are `#front` backwards, then `#back`. */
  #front: Item[] = [];
  #back: Item[] = [];
  /** At the first item that is not in memory, if there is one. */
  #cursor: Cursor | undefined;
  /** Undoes the last read from disk, for as long as memory holds just what that brought in. */
  #rewind: (() => void) | undefined;
  /** Those of a head that has been sent back to disk. */
  #headTimes: Times | undefined;

  constructor(budget: MemoryBudget, segments: readonly Segment[]) {
    this.#budget = budget;
    this.#segments = segments;
  }

  get memoryLength(): number {
    return this.#front.length + this.#back.length;
  }

  /** Adds an item that is in no journal. */
  push(item: Item): void {
    this.#count(item, 1);
    this.#hold(item, 1);
    this.#back.push(item);
  }

  /** Adds an item whose record is at `offset`, keeping it in memory only if there is room. */
  pushWritten(item: Item, segment: Segment, offset: number, maxMemorySize: number): void {
    if (!this.#cursor && this.memoryBytes + item.size <= maxMemorySize && item.size < this.#budget.free) {
      this.push(item);
      return;
    }
    this.#cursor ??= new Cursor(segment, offset);
    this.#count(item, 1);
  }

  unshift(item: Item): void {
    this.#count(item, 1);
    this.#hold(item, 1);
    this.#front.push(item);
  }

  peek(maxMemorySize: number): Item | undefined {
    if (this.#front.length === 0) {
      if (this.length === 0) return undefined;
      if (this.#back.length === 0) this.#readBehind(maxMemorySize);
      [this.#front, this.#back] = [this.#back.reverse(), this.#front];
    }
    return this.#front[this.#front.length - 1];
  }

  /** Enough to tell whether the head has expired, without keeping it in memory. */
  peekTimes(maxMemorySize: number): Times | undefined {
    if (this.#headTimes && this.memoryLength === 0) return this.#headTimes;
    const head = this.peek(maxMemorySize);
    this.unload();
    return head;
  }

  /** When memory is short, lets go of items that were read only to be looked at. */
  unload(): void {
    const rewind = this.#rewind;
    const head = this.#front.at(-1);
    if (!rewind || !head || this.#budget.free >= 0) return;
    this.#headTimes = { addedAt: head.addedAt, expiresAt: head.expiresAt };
    for (const item of this.#front.splice(0)) this.#hold(item, -1);
    rewind();
  }

  shift(maxMemorySize: number): Item | undefined {
    const item = this.peek(maxMemorySize);
    if (!item) return undefined;
    this.#front.pop();
    this.#count(item, -1);
    this.#hold(item, -1);
    return item;
  }

  clear(): void {
    this.#budget.free += this.memoryBytes + this.memoryLength * ITEM_OVERHEAD;
    this.length = 0;
    this.bytes = 0;
    this.memoryBytes = 0;
    this.#front = [];
    this.#back = [];
    this.#cursor = undefined;
    this.#rewind = undefined;
    this.#headTimes = undefined;
  }

  /** Keeps a few idle items from holding on to the blocks that they came in. */
  rest(): void {
    if (this.memoryLength === 0 || this.memoryLength > FEW_ITEMS) return;
    for (const item of [...this.#front, ...this.#back]) item.loosen();
  }

  snapshot(): Omit<Snapshot, 'open'> {
    const cursor = this.#cursor;
    const readBefore = cursor?.packedBytes ?? 0;
    this.#rewind = undefined;
    return {
      inMemory: this.#front.toReversed().concat(this.#back),
      onDisk: cursor && { cursor: new Cursor(cursor.segment, cursor.offset), count: this.length - this.memoryLength },
      moved: (replaced, pack, offset) => {
        this.#rewind = undefined;
        if (!cursor || !replaced.includes(cursor.segment)) return;
        cursor.segment = pack;
        cursor.offset = offset + cursor.packedBytes - readBefore;
      },
    };
  }

  #readBehind(maxMemorySize: number): void {
    const cursor = this.#cursor;
    if (!cursor) return;
    const before = { ...cursor };
    const blockSize = Math.min(Math.max(this.#budget.free, SMALL_BLOCK_SIZE), BLOCK_SIZE, Math.max(maxMemorySize, 1));
    this.#back = cursor.read(this.#segments, this.length, blockSize);
    for (const item of this.#back) this.#hold(item, 1);
    if (this.#back.length === this.length) this.#cursor = undefined;
    this.#headTimes = undefined;
    this.#rewind = () => {
      this.#cursor = Object.assign(cursor, before);
    };
  }

  #count(item: Item, sign: 1 | -1): void {
    this.length += sign;
    this.bytes += sign * item.size;
  }

  #hold(item: Item, sign: 1 | -1): void {
    this.#rewind = undefined;
    this.memoryBytes += sign * item.size;
    this.#budget.free -= sign * (item.size + ITEM_OVERHEAD);
  }
}
