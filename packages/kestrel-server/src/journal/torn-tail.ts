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

/** Cuts an unfinished write from the end of the current file. Throws if the bytes are anything else. */
export function cutTornTail(segment: Segment, offset: number, disk: Disk): void {
  const length = segment.size - offset;
  const tail = length <= MAX_TAIL ? readBytes(segment.path, offset, length) : undefined;
  if (!tail || !isTorn(tail, offset === 0)) throw new JournalDamagedError(segment.path, offset);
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

/** Records have no checksum, so damage is told from a torn write by the intact records that follow it. */
function isTorn(tail: Buffer, isWholeFile: boolean): boolean {
  // A power cut can leave a file's new length without its new bytes.
  if (tail.every((byte) => byte === 0)) return true;
  const isCutShort = recordLength(tail, 0) > 0;
  // Some other kind of file, or an add of which only the opcode is wrong.
  if ((isWholeFile && !isCutShort) || looksLikeAdd(tail, 0)) return false;
  for (let at = tail.indexOf(Op.add, 1); at >= 0; at = tail.indexOf(Op.add, at + 1)) {
    // The payload of a torn add may itself hold records, but they would hardly end just where the file does.
    if (looksLikeAdd(tail, at) && (!isCutShort || runsToEnd(tail, at))) return false;
  }
  return true;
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
