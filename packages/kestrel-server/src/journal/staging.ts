import { ADD_HEADER, Item, MARK_SIZE, Op, writeAdd, writeMark } from './records.ts';

const EMPTY = Buffer.alloc(0);
const MAX_SLAB = 256 * 1024;

/** Add records that wait to be written. They are encoded once, in a slab that then serves as the items' memory. */
export class StagedAdds {
  items: Item[] = [];
  bytes = 0;
  #slab = EMPTY;
  #start = 0;
  #end = 0;

  fits(item: Item): boolean {
    return this.#end + ADD_HEADER + item.size <= this.#slab.length;
  }

  /** If the item does not fit, the records before it must have been taken. */
  push(item: Item): void {
    if (!this.fits(item)) {
      this.#slab = Buffer.allocUnsafeSlow(Math.max(ADD_HEADER + item.size, Math.min(this.#slab.length * 4, MAX_SLAB)));
      this.#start = 0;
      this.#end = 0;
    }
    this.items.push(new Item(this.#slab, this.#end + ADD_HEADER, item.size, item.addedAt, item.expiresAt));
    this.#end = writeAdd(this.#slab, this.#end, item);
    this.bytes += item.size;
  }

  take(): { items: Item[]; records: Buffer } {
    const taken = { items: this.items, records: this.#slab.subarray(this.#start, this.#end) };
    this.items = [];
    this.bytes = 0;
    this.#start = this.#end;
    if (this.#slab.length > MAX_SLAB) this.shrink();
    return taken;
  }

  shrink(): void {
    if (this.items.length > 0) return;
    this.#slab = EMPTY;
    this.#start = 0;
    this.#end = 0;
  }
}

/** Records of reads that wait to be written. On a full disk they wait here, so that consumers can carry on. */
export class StagedMarks {
  length = 0;
  #buffer = EMPTY;

  get records(): Buffer {
    return this.#buffer.subarray(0, this.length);
  }

  push(op: number, id: number): void {
    this.#reserve(MARK_SIZE);
    this.length = writeMark(this.#buffer, this.length, op, id);
  }

  pushRemoves(count: number): void {
    this.#reserve(count);
    for (let left = count; left > 0; left--) this.#buffer[this.length++] = Op.remove;
  }

  drop(length: number): void {
    this.#buffer.copyWithin(0, length, this.length);
    this.length -= length;
  }

  shrink(): void {
    if (this.length === 0) this.#buffer = EMPTY;
  }

  #reserve(room: number): void {
    if (this.length + room <= this.#buffer.length) return;
    const larger = Buffer.allocUnsafeSlow(2 * (this.length + room));
    this.#buffer.copy(larger, 0, 0, this.length);
    this.#buffer = larger;
  }
}
