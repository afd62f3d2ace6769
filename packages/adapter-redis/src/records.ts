import { isAscii, isUtf8 } from 'node:buffer';
import { joinRecord, type NewRecord, type StoredRecord, splitRecord } from '@ackord/core';

/** A run's records are tracked in a 32-bit mask. */
const MOST_IN_RUN = 32;
/** Cutting a run copies it, so it stays small. */
const MOST_RUN_SIZE = 64 * 1024;
/** Two control characters, which no record has, and which damage is unlikely to bring. */
const SEPARATOR = '\x1e\n';
const SEPARATOR_START = 0x1e;
const SEPARATOR_END = 0x0a;
/** The ids of a run share this many characters, as those that a process makes in one millisecond do. */
const SHARED = 30;

/** What is stored as one value: a run of plain records, or one record of any kind. */
export class NewEntry {
  /** Its first record, and that record's position in the batch. */
  readonly record: NewRecord;
  readonly position: number;
  #text: string;
  #count = 1;
  #lastId: string;
  #idLimit: string | undefined;

  constructor(record: NewRecord, position: number) {
    this.record = record;
    this.position = position;
    this.#text = joinRecord(record);
    this.#lastId = record.id;
  }

  get count(): number {
    return this.#count;
  }

  get text(): string {
    return this.#text;
  }

  get priority(): number {
    return this.record.priority ?? 0;
  }

  /** A run's ids ascend, so this and `from` give their range. */
  get lastId(): string {
    return this.#lastId;
  }

  get from(): string {
    return this.#count > 1 ? this.record.id.slice(SHARED) : '';
  }

  /** Appends a plain record if it fits. */
  append(record: NewRecord): boolean {
    const { id, body } = record;
    if (this.#count === MOST_IN_RUN || this.#text.length + body.length > MOST_RUN_SIZE) return false;
    this.#idLimit ??= `${this.#lastId.slice(0, SHARED)}~`;
    if (id < this.#lastId || id > this.#idLimit) return false;
    this.#text += SEPARATOR + joinRecord(record);
    this.#count++;
    this.#lastId = id;
    return true;
  }
}

export function isPlain({ delay, at, group, unique }: NewRecord): boolean {
  return delay === undefined && at === undefined && group === undefined && unique === undefined;
}

/** Gathers plain records into runs. Order matters only within a priority, so each priority fills its own run. */
export function entriesOf(records: readonly NewRecord[]): NewEntry[] {
  const entries: NewEntry[] = [];
  const openRuns = new Map<number, NewEntry | undefined>();
  records.forEach((record, position) => {
    const priority = record.priority ?? 0;
    const plain = isPlain(record);
    if (plain && openRuns.get(priority)?.append(record)) return;
    const entry = new NewEntry(record, position);
    entries.push(entry);
    openRuns.set(priority, plain ? entry : undefined);
  });
  return entries;
}

export const lineOfKey = (key: string) => `k:${key}`;

/** The arguments from which lib/records.lua stores entries: their descriptions, then their texts. */
export function describe(entries: readonly NewEntry[]): string[] {
  const descriptions = entries.map(({ lastId, from, count, priority, record }) => {
    const { delay, at, group, unique, holdsPlace } = record;
    const line = unique ? lineOfKey(unique.key) : group !== undefined && `g:${group}`;
    const rule = unique?.onDuplicate ?? (line && holdsPlace ? 'hold' : false);
    return [lastId, from, count, priority, delay ?? false, at ?? false, line, rule];
  });
  return [JSON.stringify(descriptions), ...entries.map(({ text }) => text)];
}

const MISSING = Buffer.alloc(0);

/**
 * Calls `each` for exactly `count` records, however damaged the stored text is, as lib/runs.lua splits it. Each record is
 * decoded by itself, so that keeping one does not keep the rest.
 */
export function readRun(
  stored: Buffer | null,
  count: number,
  each: (record: StoredRecord, position: number) => void,
): void {
  const bytes = stored ?? MISSING;
  const encoding = isAscii(bytes) ? 'latin1' : isUtf8(bytes) ? 'utf8' : undefined;
  let start = 0;
  for (let position = 0; position < count; position++) {
    const stop = position === count - 1 ? bytes.length : endOfRecord(bytes, start);
    each(splitRecord(encoding ? bytes.toString(encoding, start, stop) : bytes.subarray(start, stop)), position);
    start = stop + SEPARATOR.length;
  }
}

function endOfRecord(bytes: Buffer, start: number): number {
  let stop = bytes.indexOf(SEPARATOR_START, start);
  while (stop >= 0 && bytes[stop + 1] !== SEPARATOR_END) stop = bytes.indexOf(SEPARATOR_START, stop + 1);
  return stop < 0 ? bytes.length : stop;
}
