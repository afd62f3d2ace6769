import { isUtf8 } from 'node:buffer';
import type { ClaimedRecord, NewRecord, StoredRecord, Timing } from '../adapter/contract.ts';
import { joinRecord, splitRecord } from '../adapter/record-bytes.ts';
import { storeKeyOf } from '../names.ts';
import { bytesOf, type Codec, decodeBody } from './body.ts';
import {
  type Details,
  type Envelope,
  NO_DETAILS,
  readEnvelope,
  type StoredFailure,
  writeEnvelope,
} from './envelope.ts';
import type { Failure, Headers, Message } from './message.ts';

export const NO_HEADERS: Headers = Object.freeze({});

/** A message with its envelope open and its body still encoded: the form in which it is retried, buried and moved. */
export interface Parcel {
  readonly id: string;
  readonly envelope: Envelope;
  readonly body: string;
  readonly dueAt: number | undefined;
  /** Why the stored envelope could not be read. The body is then all that was stored. */
  readonly problem: unknown;
}

/** What reading a record needs to know of its store. */
export interface Origin {
  readonly holdsBareItems: boolean;
  now(): number;
}

// Messages sent together mostly share an envelope. A long one is not worth keeping alive.
const LONGEST_REMEMBERED = 500;
let lastText: string | undefined;
let lastEnvelope: Envelope;

/** Never throws: a record that cannot be read gives a parcel with a `problem`. */
export function openRecord(record: StoredRecord & Pick<ClaimedRecord, 'dueAt'>, origin: Origin): Parcel {
  if (record.envelope !== lastText) return openAfresh(record, origin);
  return { id: record.id, envelope: lastEnvelope, body: record.body, dueAt: record.dueAt, problem: undefined };
}

function openAfresh(record: StoredRecord & Pick<ClaimedRecord, 'dueAt'>, origin: Origin): Parcel {
  const { id, body, dueAt } = record;
  const wrap = (body: string, details: Details, problem?: unknown): Parcel => {
    return { id, envelope: { type: undefined, sentAt: origin.now(), details }, body, dueAt, problem };
  };
  if (record.envelope === '') {
    if (!origin.holdsBareItems) return wrap(body, { encoding: 'raw' });
    const bytes = Buffer.from(body, 'base64');
    return isUtf8(bytes) ? wrap(JSON.stringify(bytes.toString()), NO_DETAILS) : wrap(body, { encoding: 'bytes' });
  }
  try {
    const envelope = readEnvelope(record.envelope);
    if (record.envelope.length <= LONGEST_REMEMBERED) {
      lastText = record.envelope;
      lastEnvelope = envelope;
    }
    return { id, envelope, body, dueAt, problem: undefined };
  } catch (problem) {
    return wrap(Buffer.from(joinRecord(record)).toString('base64'), { encoding: 'raw' }, problem);
  }
}

/** The same message with some details changed. */
export function amend(parcel: Parcel, changes: Details): Parcel {
  return { ...parcel, envelope: { ...parcel.envelope, details: { ...parcel.envelope.details, ...changes } } };
}

/** What a store is given. A dead letter's priority, group and unique key are inert. */
export function toRecord({ id, envelope, body }: Omit<Parcel, 'dueAt' | 'problem'>, { delay, at }: Timing): NewRecord {
  const { priority, group, unique, attempt } = envelope.details.failure ? NO_DETAILS : envelope.details;
  return {
    id,
    envelope: writeEnvelope(envelope),
    body,
    delay,
    at,
    priority,
    group: group === undefined ? undefined : storeKeyOf(group),
    holdsPlace: group !== undefined && attempt !== undefined ? true : undefined,
    unique: unique && { key: storeKeyOf(unique.key), onDuplicate: unique.onDuplicate },
  };
}

/** The record behind a parcel whose envelope this release could not read, for one that can. */
export function originalOf({ envelope, body }: Parcel): StoredRecord | undefined {
  const original = envelope.details.encoding === 'raw' ? splitRecord(Buffer.from(body, 'base64')) : undefined;
  return original?.envelope ? original : undefined;
}

/** The body, or its bytes if it cannot be read. */
export function bodyOrBytes({ body, envelope: { details } }: Parcel, codec: Codec | undefined): unknown {
  try {
    return decodeBody(body, details.encoding, codec);
  } catch {
    return bytesOf(body, details.encoding);
  }
}

export function toMessage({ id, envelope, dueAt }: Parcel, queue: string, body: unknown): Message {
  const { type, sentAt, details } = envelope;
  const sent = new Date(sentAt);
  const message = {
    id,
    queue,
    type,
    body,
    headers: details.headers ?? NO_HEADERS,
    attempt: details.attempt ?? 1,
    sentAt: sent,
    dueAt: dueAt === undefined ? sent : new Date(dueAt),
  };
  return details.failure ? { ...message, failure: toFailure(details.failure) } : message;
}

export function toFailure(failure: StoredFailure): Failure {
  return { ...failure, at: new Date(failure.at) };
}
