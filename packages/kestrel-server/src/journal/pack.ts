import fs from 'node:fs';
import type { Segment } from './folder.ts';
import { BLOCK_SIZE, type Cursor } from './reader.ts';
import { ADD_HEADER, type Item, MARK_SIZE, Op, writeAdd, writeMark } from './records.ts';

/** Large, so that packing keeps up with a busy server although it gets one step per turn of the event loop. */
const STEP_SIZE = 4 * 1024 * 1024;

/** Everything that a queue holds at one moment. */
export interface Snapshot {
  open: { id: number; item: Item }[];
  inMemory: Item[];
  /** The items behind those in memory. */
  onDisk: { cursor: Cursor; count: number } | undefined;
  /** Called when `pack` takes the place of `replaced`. The items that were on disk begin at `offset`. */
  moved(replaced: Segment[], pack: Segment, offset: number): void;
}

/**
 * Writes the shortest journal that replays to the snapshot, and syncs it. Returns the offset of the items that were
 * on disk.
 */
export async function writePack(
  pack: Segment,
  snapshot: Snapshot,
  sources: Segment[],
  signal: AbortSignal,
): Promise<number> {
  const file = await fs.promises.open(pack.path, 'wx');
  try {
    let step = Buffer.allocUnsafeSlow(BLOCK_SIZE);
    let used = 0;
    const drain = async (room: number): Promise<void> => {
      await file.writeFile(step.subarray(0, used));
      signal.throwIfAborted();
      pack.size += used;
      used = 0;
      if (room > step.length) step = Buffer.allocUnsafeSlow(room);
    };
    const write = async (items: Item[], ids: number[] = []): Promise<void> => {
      for (const [index, item] of items.entries()) {
        const room = ADD_HEADER + item.size + MARK_SIZE;
        if (used + room > step.length) await drain(Math.max(room, STEP_SIZE));
        used = writeAdd(step, used, item);
        const id = ids[index];
        if (id !== undefined) used = writeMark(step, used, Op.open, id);
      }
    };

    const { open, inMemory, onDisk } = snapshot;
    await write(
      open.map(({ item }) => item),
      open.map(({ id }) => id),
    );
    await write(inMemory.splice(0));
    const offset = pack.size + used;
    while (onDisk && onDisk.count > 0) {
      const items = onDisk.cursor.read(sources, onDisk.count, BLOCK_SIZE);
      onDisk.count -= items.length;
      await write(items);
    }
    await drain(0);
    await file.datasync();
    return offset;
  } finally {
    await file.close();
  }
}
