import { Item, type Times } from '../journal/records.ts';
import type { Contents, Opened } from './contents.ts';
import type { Queue } from './queue.ts';

const MOVE_BATCH_BYTES = 4 * 1024 * 1024;
const MOVE_BATCH_ITEMS = 10_000;

export function isExpired(item: Times | undefined, maxAge: number, now: number): boolean {
  return item !== undefined && ((item.expiresAt !== 0 && item.expiresAt < now) || item.addedAt + maxAge < now);
}

/** Drops up to `limit` expired items from the head, and returns their number. */
export function dropExpired(contents: Contents, maxAge: number, now: number, limit: number): number {
  let count = 0;
  for (; count < limit && isExpired(contents.peek(), maxAge, now); count++) contents.remove();
  return count;
}

/**
 * Moves up to `limit` expired items from the head to `target`, and returns their number. Each stays open here until
 * its copy is stored, so a crash can repeat an item but not lose one. Those that `target` cannot write stay at the head.
 */
export function moveExpired(contents: Contents, maxAge: number, now: number, limit: number, target: Queue): number {
  let count = 0;
  for (;;) {
    const batch = openExpired(contents, maxAge, now, Math.min(limit - count, MOVE_BATCH_ITEMS));
    if (batch.length === 0) return count;
    const receipts = batch.map(({ item }) => target.add(new Item(item.buffer, item.start, item.size, now, 0)));
    const isDurable = target.journal?.writeDurably() ?? true;
    const before = count;
    for (const [index, opened] of batch.entries()) {
      if (receipts[index]?.fate === 'failed' || !isDurable) contents.park(opened);
      else if (contents.confirm(opened.id)) count++;
    }
    if (count - before < batch.length) return count;
  }
}

function openExpired(contents: Contents, maxAge: number, now: number, limit: number): Opened[] {
  const batch: Opened[] = [];
  let bytes = 0;
  try {
    while (batch.length < limit && bytes < MOVE_BATCH_BYTES && isExpired(contents.peek(), maxAge, now)) {
      const opened = contents.open();
      if (!opened) break;
      batch.push(opened);
      bytes += opened.item.size;
    }
  } catch (error) {
    for (const opened of batch) contents.park(opened);
    throw error;
  }
  return batch;
}
