import { JournalDamagedError } from '../errors.ts';
import type { Disk } from '../journal/disk.ts';
import type { Segment } from '../journal/folder.ts';
import { BLOCK_SIZE, readRecords } from '../journal/reader.ts';
import { itemOf, Op } from '../journal/records.ts';
import { cutTornTail } from '../journal/torn-tail.ts';
import type { Contents } from './contents.ts';

/** Rebuilds a queue from its files, oldest first, and returns how many items they add. */
export function replay(contents: Contents, segments: Segment[], disk: Disk): number {
  let added = 0;
  let lastAdd = 0;
  // An old open carries no id. It takes the next one, but Kestrel 2.4 refers to it as 0.
  let oldOpenId = 0;

  const apply = (segment: Segment, blockOffset: number, block: Buffer, at: number): boolean => {
    switch (block[at]) {
      case Op.remove:
        contents.remove();
        break;
      case Op.open:
        contents.open(block.readInt32LE(at + 1));
        break;
      case Op.oldOpen:
        oldOpenId = contents.open()?.id ?? 0;
        break;
      case Op.oldSetId:
        contents.lastId = block.readInt32LE(at + 1);
        break;
      case Op.giveBack:
        contents.giveBack(block.readInt32LE(at + 1) || oldOpenId);
        break;
      case Op.confirm:
      case Op.oldConfirmAndAdd:
        contents.confirm(block.readInt32LE(at + 1) || oldOpenId);
        break;
    }
    const item = itemOf(block, at);
    if (item) {
      lastAdd = blockOffset + at;
      contents.backlog.pushWritten(item, segment, lastAdd, contents.maxMemorySize);
      added++;
    }
    return true;
  };

  for (const segment of segments) {
    lastAdd = 0;
    for (let offset = 0; offset < segment.size; ) {
      const end = readRecords(segment, offset, BLOCK_SIZE, (block, at) => apply(segment, offset, block, at));
      if (end > offset) offset = end;
      else if (segment === segments.at(-1)) cutTornTail(segment, offset, lastAdd, disk);
      else throw new JournalDamagedError(segment.path, offset);
    }
  }
  return added;
}
