import fs from 'node:fs';
import { JournalDamagedError } from '../errors.ts';
import type { Segment } from './folder.ts';
import { ADD_HEADER, type Item, itemOf, recordLength } from './records.ts';

export const BLOCK_SIZE = 256 * 1024;

export function readBytes(path: string, offset: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafeSlow(length);
  const fd = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW);
  try {
    for (let filled = 0; filled < length; ) {
      const read = fs.readSync(fd, buffer, filled, length - filled, offset + filled);
      if (read === 0) throw new JournalDamagedError(path, offset + filled);
      filled += read;
    }
  } finally {
    fs.closeSync(fd);
  }
  return buffer;
}

/**
 * Visits the whole records in about `blockSize` bytes from `offset`, until `visit` returns false, and returns the
 * offset after the last one visited. That is `offset` itself only if no whole record starts there.
 */
export function readRecords(
  segment: Segment,
  offset: number,
  blockSize: number,
  visit: (block: Buffer, at: number) => boolean,
): number {
  const remaining = segment.size - offset;
  const block = readBytes(segment.path, offset, Math.min(blockSize, remaining));
  let at = 0;
  while (at < block.length) {
    const length = recordLength(block, at);
    if (length < 0 || at + length > remaining) break;
    if (at + length > block.length) return at > 0 ? offset + at : readRecords(segment, offset, length, visit);
    const more = visit(block, at);
    at += length;
    if (!more) break;
  }
  return offset + at;
}

/** A place in a journal from which its items are read in order. */
export class Cursor {
  segment: Segment;
  offset: number;
  /** The bytes that the items read so far would take in a pack. */
  packedBytes = 0;

  constructor(segment: Segment, offset: number) {
    this.segment = segment;
    this.offset = offset;
  }

  /** Reads about one block: at least one item and at most `limit`, which the journal must still have. */
  read(segments: readonly Segment[], limit: number, blockSize: number): Item[] {
    const items: Item[] = [];
    const collect = (block: Buffer, at: number): boolean => {
      const item = itemOf(block, at);
      if (!item) return true;
      this.packedBytes += ADD_HEADER + item.size;
      return items.push(item) < limit;
    };
    while (items.length === 0) {
      const next = this.offset === this.segment.size && segments[segments.indexOf(this.segment) + 1];
      if (next) {
        this.segment = next;
        this.offset = 0;
        continue;
      }
      const end = readRecords(this.segment, this.offset, blockSize, collect);
      if (end === this.offset) throw new JournalDamagedError(this.segment.path, end);
      this.offset = end;
    }
    return items;
  }
}
