import type { Segment } from '../journal/folder.ts';
import type { Snapshot } from '../journal/pack.ts';
import { ADD_HEADER, type Item, MARK_SIZE, Op, type Times } from '../journal/records.ts';
import type { StagedMarks } from '../journal/staging.ts';
import { Backlog, type MemoryBudget } from './backlog.ts';

const MAX_ID = 2 ** 31 - 1;

/** An item that the journal knows as open. */
export interface Opened {
  readonly id: number;
  readonly item: Item;
}

/**
 * What a queue holds, and the journal record of each change to it.
 *
 * Kestrel's journal can only return an item to the very head. Leased items must regain their order however they come
 * back, so they are *parked* instead: still open in the journal, and served first, by id, just as recovery would.
 */
export class Contents {
  readonly backlog: Backlog;
  maxMemorySize = 0;
  lastId = 0;
  /** Unset during replay, and for a queue with no journal. */
  marks: StagedMarks | undefined;
  /** Parked items are among these. */
  readonly #opened = new Map<number, Opened>();
  #openedBytes = 0;
  /** Highest id first. */
  #parked: Opened[] = [];
  #parkedBytes = 0;

  constructor(budget: MemoryBudget, segments: readonly Segment[]) {
    this.backlog = new Backlog(budget, segments);
  }

  get length(): number {
    return this.backlog.length + this.#parked.length;
  }

  get bytes(): number {
    return this.backlog.bytes + this.#parkedBytes;
  }

  get memoryLength(): number {
    return this.backlog.memoryLength + this.#parked.length;
  }

  get memoryBytes(): number {
    return this.backlog.memoryBytes + this.#parkedBytes;
  }

  get openCount(): number {
    return this.#opened.size - this.#parked.length;
  }

  get packedSize(): number {
    const { length, bytes } = this.backlog;
    return length * ADD_HEADER + bytes + this.#opened.size * (ADD_HEADER + MARK_SIZE) + this.#openedBytes;
  }

  peek(): Item | undefined {
    return this.#parked.at(-1)?.item ?? this.backlog.peek(this.maxMemorySize);
  }

  peekTimes(): Times | undefined {
    return this.#parked.at(-1)?.item ?? this.backlog.peekTimes(this.maxMemorySize);
  }

  remove(): Item | undefined {
    const parked = this.#unpark();
    if (parked) return this.confirm(parked.id);
    const item = this.backlog.shift(this.maxMemorySize);
    if (item) this.marks?.pushRemoves(1);
    return item;
  }

  /** Replay names the id that the head was opened under. */
  open(replayedId?: number): Opened | undefined {
    const parked = this.#unpark();
    if (parked) return parked;
    const item = this.backlog.shift(this.maxMemorySize);
    if (!item) return undefined;
    const opened = { id: replayedId ?? this.#freeId(), item };
    this.lastId = opened.id;
    this.#opened.set(opened.id, opened);
    this.#openedBytes += item.size;
    this.marks?.push(Op.open, opened.id);
    return opened;
  }

  confirm(id: number): Item | undefined {
    return this.#close(id, Op.confirm);
  }

  giveBack(id: number): void {
    const item = this.#close(id, Op.giveBack);
    if (item) this.backlog.unshift(item);
  }

  /** For recovery: the oldest read ends up at the head. */
  giveBackAll(): void {
    for (const id of [...this.#opened.keys()].sort((a, b) => b - a)) this.giveBack(id);
  }

  park(opened: Opened): void {
    this.#parked.splice(this.#parked.findLastIndex(({ id }) => id > opened.id) + 1, 0, opened);
    this.#parkedBytes += opened.item.size;
  }

  /** Removes every waiting item, without reading any from disk. */
  flush(): void {
    while (this.#parked.length > 0) this.remove();
    this.marks?.pushRemoves(this.backlog.length);
    this.backlog.clear();
  }

  /** Keeps reads that stay open from holding on to the blocks that they came in. */
  loosenOpen(): void {
    if (this.#opened.size === 0) return;
    for (const { item } of this.#opened.values()) item.loosen();
  }

  snapshot(): Snapshot {
    return { open: [...this.#opened.values()], ...this.backlog.snapshot() };
  }

  #close(id: number, op: number): Item | undefined {
    const item = this.#opened.get(id)?.item;
    if (!item) return undefined;
    this.#opened.delete(id);
    this.#openedBytes -= item.size;
    this.marks?.push(op, id);
    return item;
  }

  #unpark(): Opened | undefined {
    const parked = this.#parked.pop();
    if (parked) this.#parkedBytes -= parked.item.size;
    return parked;
  }

  #freeId(): number {
    let id = this.lastId;
    do id = id < MAX_ID ? id + 1 : 1;
    while (id === 0 || this.#opened.has(id));
    return id;
  }
}
