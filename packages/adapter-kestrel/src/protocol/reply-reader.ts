import type { Value } from './connection.ts';

const LINE_FEED = 10;
const LONGEST_LINE = 64 * 1024;
/** Far above Ackord's own limit, for other clients' items, and low enough for the base64 of one to be a string. */
const LARGEST_ITEM = 256 * 1024 * 1024;
const VALUE_LINE = /^VALUE \S+ (\d+) (\d+)\r$/;
/** Every get and nearly every set ends in one of these, so they are recognised without being decoded. */
const COMMON_LINES = ['END', 'STORED'].map((line) => ({ line, bytes: Buffer.from(`${line}\r\n`) }));

function startsWith(chunk: Buffer, offset: number, length: number, start: Buffer): boolean {
  if (offset + start.length > length) return false;
  for (let index = 0; index < start.length; index++) if (chunk[offset + index] !== start[index]) return false;
  return true;
}

/** Splits the text protocol's replies into lines and items, wherever the chunks are cut. */
export class ReplyReader {
  readonly #onLine: (line: string) => void;
  readonly #onValue: (value: Value) => void;
  #line = '';
  /** The item being read, with room for the line end after it. */
  #data: Buffer | undefined;
  #filled = 0;
  #flags = 0;

  constructor(onLine: (line: string) => void, onValue: (value: Value) => void) {
    this.#onLine = onLine;
    this.#onValue = onValue;
  }

  /** Reads the first `length` bytes of `chunk`, and keeps no reference to it. Throws if they are no reply. */
  push(chunk: Buffer, length: number): void {
    let offset = 0;
    while (offset < length) {
      offset = this.#data ? this.#readData(this.#data, chunk, offset, length) : this.#readLine(chunk, offset, length);
    }
  }

  #readData(data: Buffer, chunk: Buffer, offset: number, length: number): number {
    const copied = chunk.copy(data, this.#filled, offset, length);
    this.#filled += copied;
    if (this.#filled === data.length) {
      this.#data = undefined;
      if (data[data.length - 1] !== LINE_FEED) throw new Error('an item is longer than its reply says');
      this.#onValue({ data: data.subarray(0, -2), flags: this.#flags });
    }
    return offset + copied;
  }

  #readLine(chunk: Buffer, offset: number, length: number): number {
    for (const { line, bytes } of COMMON_LINES) {
      if (this.#line !== '' || !startsWith(chunk, offset, length, bytes)) continue;
      this.#onLine(line);
      return offset + bytes.length;
    }
    let end = offset;
    while (end < length && chunk[end] !== LINE_FEED) end++;
    this.#line += chunk.toString('latin1', offset, end);
    if (this.#line.length > LONGEST_LINE) throw new Error(`a reply line is over ${LONGEST_LINE} bytes`);
    if (end === length) return end;

    const line = this.#line;
    this.#line = '';
    const value = VALUE_LINE.exec(line);
    if (value) this.#expectData(Number(value[1]), Number(value[2]));
    else this.#onLine(line.trimEnd());
    return end + 1;
  }

  #expectData(flags: number, size: number): void {
    if (size > LARGEST_ITEM) throw new Error(`an item is over ${LARGEST_ITEM} bytes`);
    this.#data = Buffer.allocUnsafe(size + 2);
    this.#filled = 0;
    this.#flags = flags;
  }
}
