import fs from 'node:fs';
import { JournalDamagedError, messageOf } from '../errors.ts';
import type { Disk } from './disk.ts';
import type { Segment } from './folder.ts';
import { readBytes } from './reader.ts';
import { ADD_HEADER, Op, readItem, recordLength } from './records.ts';

/** No single write is longer than the largest item that can be configured. */
const MAX_TAIL = 2 ** 30 + ADD_HEADER;
const EARLIEST_ADD = Date.UTC(2008, 0);
const LATEST_ADD = Date.UTC(2200, 0);

/**
 * Cuts an unfinished write, which begins at `offset`, from the end of the current file. Throws if the bytes are
 * anything else. `lastAdd` is where the last whole add begins.
 */
export function cutTornTail(segment: Segment, offset: number, lastAdd: number, disk: Disk): void {
  const length = segment.size - offset;
  if (length > MAX_TAIL) throw new JournalDamagedError(segment.path, offset);
  const bytes = readBytes(segment.path, lastAdd, segment.size - lastAdd);
  const tail = bytes.subarray(offset - lastAdd);
  if (!isTorn(tail, offset === 0) || hidesRecords(bytes)) throw new JournalDamagedError(segment.path, offset);
  let copy: string;
  try {
    copy = `A copy is in ${disk.folder.writeNote(`torn-${Date.now()}-${fs.statSync(segment.path).ino}`, tail)}`;
  } catch (error) {
    copy = `No copy could be kept: ${messageOf(error)}`;
  }
  fs.truncateSync(segment.path, offset);
  segment.size = offset;
  disk.log(`Cut a torn tail of ${length} bytes from ${segment.path} at byte ${offset}. ${copy}`);
}

/** Records have no checksum, so damage is told from a torn write by what follows it. */
function isTorn(tail: Buffer, isWholeFile: boolean): boolean {
  // A power cut can leave a file's new length without its new bytes.
  if (tail.every((byte) => byte === 0)) return true;
  // An add of which only the opcode is wrong.
  if (looksLikeAdd(tail, 0)) return false;
  const isCutShort = recordLength(tail, 0) > 0;
  return isCutShort || (!isWholeFile && !hasAdd(tail, () => true));
}

/**
 * Whether a wrong length has thrown the replay off a run of intact records. A payload may hold records too, but
 * they would hardly end just where a torn file does.
 */
function hidesRecords(bytes: Buffer): boolean {
  return hasAdd(bytes, (at) => runsToEnd(bytes, at));
}

function hasAdd(bytes: Buffer, counts: (at: number) => boolean): boolean {
  for (let at = bytes.indexOf(Op.add, 1); at >= 0; at = bytes.indexOf(Op.add, at + 1)) {
    if (looksLikeAdd(bytes, at) && counts(at)) return true;
  }
  return false;
}

function looksLikeAdd(bytes: Buffer, at: number): boolean {
  if (at + ADD_HEADER > bytes.length) return false;
  const { start, size, addedAt } = readItem(bytes, at + 1);
  return size >= 0 && start + size <= bytes.length && addedAt > EARLIEST_ADD && addedAt < LATEST_ADD;
}

function runsToEnd(bytes: Buffer, from: number): boolean {
  let at = from;
  while (at < bytes.length) {
    const length = recordLength(bytes, at);
    if (length < 0) return false;
    at += length;
  }
  return at === bytes.length;
}
