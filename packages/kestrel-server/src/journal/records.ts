/** Kestrel's journal opcodes. Those marked old are read but never written. */
export const Op = {
  oldAdd: 0,
  remove: 1,
  add: 2,
  oldOpen: 3,
  oldSetId: 4,
  giveBack: 5,
  confirm: 6,
  oldAddWithId: 7,
  oldConfirmAndAdd: 8,
  open: 9,
} as const;

/** What an add record takes besides its payload: opcode, size, add time and expiry. */
export const ADD_HEADER = 21;
/** An opcode and an id. */
export const MARK_SIZE = 5;

const TIMES_SIZE = 16;
const OLD_EXPIRY_SIZE = 4;

/** In Unix ms. */
export interface Times {
  readonly addedAt: number;
  /** 0 for never. */
  readonly expiresAt: number;
}

/** A payload, left where it was written or read so that it is not copied again. */
export class Item implements Times {
  buffer: Buffer;
  start: number;
  readonly size: number;
  readonly addedAt: number;
  readonly expiresAt: number;
  /** How often a connection ended while it held this item. */
  lapses = 0;

  constructor(buffer: Buffer, start: number, size: number, addedAt: number, expiresAt: number) {
    this.buffer = buffer;
    this.start = start;
    this.size = size;
    this.addedAt = addedAt;
    this.expiresAt = expiresAt;
  }

  get payload(): Buffer {
    return this.buffer.subarray(this.start, this.start + this.size);
  }

  copyTo(target: Buffer, offset: number): void {
    target.set(new Uint8Array(this.buffer.buffer, this.buffer.byteOffset + this.start, this.size), offset);
  }

  /** Moves the payload to memory of its own, so that it keeps no larger block alive. */
  detach(): this {
    const own = Buffer.allocUnsafeSlow(this.size);
    this.copyTo(own, 0);
    this.buffer = own;
    this.start = 0;
    return this;
  }

  /** Detaches the payload if that frees much. */
  loosen(): void {
    if (this.buffer.length > 2 * this.size + 1024) this.detach();
  }
}

/** Returns the offset after the record. */
export function writeAdd(target: Buffer, offset: number, item: Item): number {
  target[offset] = Op.add;
  target.writeInt32LE(TIMES_SIZE + item.size, offset + 1);
  writeTime(target, offset + 5, item.addedAt);
  writeTime(target, offset + 13, item.expiresAt);
  item.copyTo(target, offset + ADD_HEADER);
  return offset + ADD_HEADER + item.size;
}

/** Returns the offset after the record. */
export function writeMark(target: Buffer, offset: number, op: number, id: number): number {
  target[offset] = op;
  return target.writeInt32LE(id, offset + 1);
}

/**
 * The length of the record at `offset`, or -1 if those bytes are no record. A length that runs past the buffer
 * means that more must be read, and may grow once it has been.
 */
export function recordLength(buffer: Buffer, offset: number): number {
  switch (buffer[offset]) {
    case Op.remove:
    case Op.oldOpen:
      return 1;
    case Op.open:
    case Op.confirm:
    case Op.giveBack:
    case Op.oldSetId:
      return MARK_SIZE;
    case Op.add:
      return sizedLength(buffer, offset, 1, TIMES_SIZE);
    case Op.oldAdd:
      return sizedLength(buffer, offset, 1, OLD_EXPIRY_SIZE);
    case Op.oldAddWithId:
    case Op.oldConfirmAndAdd:
      return sizedLength(buffer, offset, MARK_SIZE, TIMES_SIZE);
    default:
      return -1;
  }
}

/** The item that a whole record adds, if it adds one. */
export function itemOf(buffer: Buffer, offset: number): Item | undefined {
  switch (buffer[offset]) {
    case Op.add:
      return readItem(buffer, offset + 1);
    case Op.oldAddWithId:
    case Op.oldConfirmAndAdd:
      return readItem(buffer, offset + MARK_SIZE);
    case Op.oldAdd: {
      const size = buffer.readInt32LE(offset + 1) - OLD_EXPIRY_SIZE;
      return new Item(buffer, offset + 9, size, Date.now(), buffer.readInt32LE(offset + 5) * 1000);
    }
    default:
      return undefined;
  }
}

/** Reads a size, two times and a payload. */
export function readItem(buffer: Buffer, offset: number): Item {
  const size = buffer.readInt32LE(offset) - TIMES_SIZE;
  return new Item(buffer, offset + 20, size, readTime(buffer, offset + 4), readTime(buffer, offset + 12));
}

function sizedLength(buffer: Buffer, offset: number, sizeAt: number, minimum: number): number {
  const header = sizeAt + 4;
  if (offset + header > buffer.length) return header;
  const size = buffer.readInt32LE(offset + sizeAt);
  return size < minimum ? -1 : header + size;
}

function writeTime(target: Buffer, offset: number, time: number): void {
  target.writeInt32LE(time | 0, offset);
  target.writeInt32LE(Math.floor(time / 2 ** 32), offset + 4);
}

function readTime(buffer: Buffer, offset: number): number {
  return buffer.readUInt32LE(offset) + buffer.readInt32LE(offset + 4) * 2 ** 32;
}
