import { FormatError, joinRecord, newId, type StoredRecord, splitRecord } from '@ackord/core';

const VERSION = 1;
const MAGIC = '~ackord/';
const ANY_VERSION = /^~ackord\/(\d{1,4}) /;
const HEADER = /^~ackord\/1 (record|bytes) (\d{1,16}) (-|-?\d{1,16}) (-|\d{1,16})\n/;
const LONGEST_HEADER = 72;

/** A Kestrel item, as the adapter sees it. docs/kestrel.md describes the bytes. */
export interface Item {
  /** `bytes` is what other clients write and read; `record` is an id, an envelope and a body. */
  readonly kind: 'record' | 'bytes';
  readonly payload: string | Buffer;
  /** Tells the order of writing, which parallel reads lose. Absent from a bare item. */
  readonly stamp?: number | undefined;
  readonly dueAt?: number | undefined;
  /** When it is to leave its rung of the ladder. Absent from a ready item. */
  readonly leaveAt?: number | undefined;
  /** Set if a later release wrote it. It must then be left where it is. */
  readonly tooNew?: FormatError;
}

let lastStamp = 0;

/** Epoch microseconds, roughly. Within a process each is above the last, whatever its clocks do. */
export function nextStamp(): number {
  lastStamp = Math.max(lastStamp + 1, Date.now() * 1000);
  return lastStamp;
}

/** A record as an item that has not been placed yet. */
export function itemOf(record: StoredRecord, dueAt: number | undefined): Item {
  return record.envelope === ''
    ? { kind: 'bytes', payload: Buffer.from(record.body, 'base64'), dueAt }
    : { kind: 'record', payload: joinRecord(record), dueAt };
}

/** The reverse of {@link itemOf}. */
export function recordOf({ kind, payload }: Item, now: number): StoredRecord {
  if (kind === 'record') return splitRecord(payload);
  return { id: newId(now), envelope: '', body: Buffer.from(payload).toString('base64') };
}

/** The bytes to store. A `bytes` item goes bare, unless it must wait or would be taken for one with a header. */
export function encodeItem({ kind, payload, dueAt }: Item, stamp: number, leaveAt?: number): string | Buffer {
  if (kind === 'bytes' && leaveAt === undefined && !payload.slice(0, MAGIC.length).includes(MAGIC)) return payload;
  const header = `${MAGIC}${VERSION} ${kind} ${stamp} ${dueAt ?? '-'} ${leaveAt ?? '-'}\n`;
  return typeof payload === 'string' ? header + payload : Buffer.concat([Buffer.from(header), payload]);
}

/** Reads what the Kestrel queue `name` held. Anything without a header is another client's bytes. */
export function decodeItem(data: Buffer, name: string): Item {
  const start = data.toString('latin1', 0, LONGEST_HEADER);
  const header = HEADER.exec(start);
  if (header) {
    return {
      kind: header[1] as Item['kind'],
      payload: data.subarray(header[0].length),
      stamp: Number(header[2]),
      dueAt: header[3] === '-' ? undefined : Number(header[3]),
      leaveAt: header[4] === '-' ? undefined : Number(header[4]),
    };
  }
  const version = Number(ANY_VERSION.exec(start)?.[1]);
  if (!(version > VERSION)) return { kind: 'bytes', payload: data };
  const message = `Kestrel queue "${name}" holds an item of format ${version}, and this release reads format ${VERSION}. Upgrade Ackord`;
  return { kind: 'bytes', payload: data, tooNew: new FormatError(message) };
}
