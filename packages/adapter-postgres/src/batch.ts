import {
  joinRecord,
  type NewRecord,
  type RecordResult,
  RefusedError,
  type SendResults,
  type SendToken,
  type StoredRecord,
} from '@ackord/core';
import { type Argument, arrayOf } from './sql.ts';

export const RECORD_SEPARATOR = '\x1e';
const PACK_SEPARATOR = '\x1d';
const PACK_SLOTS = 32;
/** What fits in one page, so that a pack is stored in its row and not in the TOAST table. */
const PACK_BYTES = 7900;
/** An array element's length word and padding. */
const ELEMENT_BYTES = 7;
/** A batch's entry numbers come from one block of the sequence. */
const BLOCK_SLOTS = 2 ** 20;
const STAMP_LENGTH = 12;
const STORED: RecordResult = { status: 'stored' };

/** Records as one parameter, with each one's entry number within the batch, and its size. */
export interface Packed {
  readonly text: string;
  readonly slots: number[];
  readonly sizes: number[];
}

/**
 * Packs neighbours of one class together. Keyed and plain records are of different classes since they are locked
 * differently, and so are those with different times, so that one which waits for years keeps no other's bytes.
 */
export function pack(records: readonly StoredRecord[], classOf: (index: number) => number): Packed {
  const slots: number[] = [];
  const sizes: number[] = [];
  let text = '';
  let slot = 0;
  let room = 0;
  let stamp = '';
  let packClass = 0;
  for (let index = 0; index < records.length; index++) {
    const record = records[index] as StoredRecord;
    const line = joinRecord(record);
    const ownClass = classOf(index);
    room -= line.length + ELEMENT_BYTES;
    if (room >= 0 && slot % PACK_SLOTS !== 0 && ownClass === packClass && record.id.startsWith(stamp)) {
      text += RECORD_SEPARATOR;
    } else {
      if (index > 0) text += PACK_SEPARATOR;
      slot = Math.ceil(slot / PACK_SLOTS) * PACK_SLOTS;
      room = PACK_BYTES - line.length - ELEMENT_BYTES;
      stamp = record.id.slice(0, STAMP_LENGTH);
      packClass = ownClass;
    }
    text += line;
    slots.push(slot++);
    sizes.push(line.length);
  }
  if (slot > BLOCK_SLOTS) throw new RefusedError(`A batch is past the limit of ${BLOCK_SLOTS / PACK_SLOTS} records`);
  return { text, slots, sizes };
}

/** The class of a record, for `pack`. */
export function packClass(isKeyed: boolean, { delay, at }: Pick<NewRecord, 'delay' | 'at'>): number {
  return (isKeyed ? 1 : 0) + (delay === undefined && at === undefined ? 0 : 2);
}

/** The call that stores a batch, and the way to read its answer. With no token, it is part of a larger transaction. */
export function sendCall(queue: string, records: readonly NewRecord[], token?: SendToken) {
  const { text, slots, sizes } = pack(records, (index) => {
    const record = records[index] as NewRecord;
    return packClass(isKeyed(record), record);
  });
  const head: Argument[] = [queue, token?.sender, token?.sequence, text];
  const { priority, delay, at } = records[0] as NewRecord;
  const isAlike = (record: NewRecord) =>
    record.priority === priority && record.delay === delay && record.at === at && !isKeyed(record);
  if (records.every(isAlike)) {
    return { name: 'send_alike', args: [...head, priority ?? 0, delay, at], read: (): SendResults => undefined };
  }

  const column = (of: (record: NewRecord) => number | string | undefined) => arrayOf(records.map(of));
  return {
    name: 'send_mixed',
    args: [
      ...head,
      arrayOf(slots),
      arrayOf(sizes),
      column((record) => record.priority),
      column((record) => record.delay),
      column((record) => record.at),
      column(({ group, unique }) => (unique ? `u${unique.key}` : group && `g${group}`)),
      column(({ group, unique, holdsPlace }) => unique?.onDuplicate ?? (group && (holdsPlace ? 'place' : 'group'))),
    ],
    read(merged: [slot: number, status: 'replaced' | 'existing', id: string][] | null): SendResults {
      if (!merged) return undefined;
      const bySlot = new Map(merged.map(([slot, status, id]) => [slot, { status, id }]));
      return slots.map((slot) => bySlot.get(slot) ?? STORED);
    },
  };
}

function isKeyed({ group, unique }: NewRecord): boolean {
  return group !== undefined || unique !== undefined;
}
