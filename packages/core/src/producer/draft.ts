import { hash } from 'node:crypto';
import type { Transaction } from '../adapter/capabilities.ts';
import type { NewRecord } from '../adapter/contract.ts';
import { isPromiseLike } from '../async.ts';
import { parseDuration, parseWhen } from '../duration.ts';
import { UsageError } from '../errors.ts';
import { newId } from '../id.ts';
import { type Codec, checkSize, decodeBody, type EncodedBody, encodeBody } from '../message/body.ts';
import { type Details, NO_DETAILS, readEnvelope, writeEnvelope } from '../message/envelope.ts';
import { canonicalJson } from '../message/json.ts';
import type { Headers } from '../message/message.ts';
import { checkOutgoing, type Outgoing, type SendOptions, type Unique } from '../message/outgoing.ts';
import { NO_HEADERS, toRecord } from '../message/parcel.ts';
import { validate } from '../message/schema.ts';
import { checkKey } from '../names.ts';
import { checkChoice, checkInteger, checkOptions, isPlain, show } from '../options.ts';

export const SEND_OPTIONS = [
  'delay',
  'at',
  'ttl',
  'headers',
  'priority',
  'group',
  'unique',
  'transaction',
  'maxAttempts',
  'timeout',
] satisfies (keyof SendOptions)[];

/** A message that has been checked and encoded, so that nothing its sender does later can change it. */
export interface Draft {
  readonly type: string | undefined;
  readonly record: NewRecord;
  readonly transaction: Transaction | undefined;
  /** An asynchronous schema's verdict, which the record must wait for. */
  readonly validation: PromiseLike<unknown> | undefined;
}

/** Turns messages into records. Throws for one that cannot be sent. */
export type Drafter = (message: Outgoing, options: SendOptions | undefined, now: number) => Draft;

export function drafter(codec: Codec | undefined): Drafter {
  // Messages sent together mostly share an envelope.
  let last = { type: undefined as string | undefined, now: -1, envelope: '' };

  return (message, overrides, now) => {
    checkOutgoing(message);
    const { type, schema } = message;
    const options = mergeOptions(message.options, overrides);
    const body = encodeBody(message.body, codec);
    checkSize(body, options?.headers);
    let record: NewRecord;
    if (options || body.encoding) {
      const envelope = { type, sentAt: now, details: detailsOf(type, body, options ?? {}, now) };
      record = toRecord({ id: newId(now), envelope, body: body.text }, parseWhen(options ?? {}, now));
    } else {
      if (last.now !== now || last.type !== type) {
        last = { type, now, envelope: writeEnvelope({ type, sentAt: now, details: NO_DETAILS }) };
      }
      record = { id: newId(now), envelope: last.envelope, body: body.text };
    }
    // The schema sees what a handler's will see, and its output is dropped, so a transform runs on the input only once.
    const verdict = schema && validate(schema, type, decodeBody(body.text, body.encoding, codec));
    const validation = isPromiseLike(verdict) ? verdict : undefined;
    // Its failure is picked up later, and must not count as unhandled meanwhile.
    validation?.then(undefined, () => {});
    return { type, record, transaction: options?.transaction, validation };
  };
}

/** Drafts a message as nothing but its text or bytes, for clients that know no envelope. */
export const draftBare: Drafter = (message, overrides, now) => {
  checkOutgoing(message);
  const option = Object.keys(mergeOptions(message.options, overrides) ?? {})[0];
  if (option) throw new UsageError(`A bare item has no envelope, so it cannot carry "${option}"`);
  if (message.type !== undefined) throw new UsageError('A bare item has no type: send untyped(text or bytes)');
  const { body } = message;
  if (typeof body === 'string' && !body.isWellFormed()) throw new UsageError('A bare item cannot hold half an emoji');
  const encoded = encodeBody(typeof body === 'string' ? Buffer.from(body) : body, undefined);
  checkSize(encoded, undefined);
  const base64 = encoded.encoding ? encoded.text : Buffer.from(encoded.text).toString('base64');
  const record = { id: newId(now), envelope: '', body: base64 };
  return { type: undefined, record, transaction: undefined, validation: undefined };
};

export function headersOf({ record }: Draft): Headers {
  return (record.envelope && readEnvelope(record.envelope).details.headers) || NO_HEADERS;
}

/** The draft with other headers. A bare item has nowhere to carry any. */
export function withHeaders(draft: Draft, headers: Headers): Draft {
  const { record } = draft;
  if (!record.envelope) return draft;
  const { type, sentAt, details } = readEnvelope(record.envelope);
  checkHeaders(headers);
  checkSize({ text: record.body, encoding: details.encoding }, headers);
  return {
    ...draft,
    record: { ...record, envelope: writeEnvelope({ type, sentAt, details: { ...details, headers } }) },
  };
}

/** A call's options beat the message's own; their headers add up. */
export function mergeOptions(
  own: SendOptions | undefined,
  overrides: SendOptions | undefined,
): SendOptions | undefined {
  if (own !== undefined) checkSendOptions(own);
  if (overrides !== undefined) checkSendOptions(overrides);
  if (!own || !overrides) return own ?? overrides;
  const given = Object.fromEntries(Object.entries(overrides).filter(([, value]) => value !== undefined));
  const { delay, at } = 'delay' in given || 'at' in given ? overrides : own;
  const headers = own.headers && overrides.headers ? { headers: { ...own.headers, ...overrides.headers } } : undefined;
  return { ...own, ...given, ...headers, delay, at } as SendOptions;
}

function checkSendOptions(options: SendOptions): void {
  checkOptions(options, SEND_OPTIONS, 'send');
  if (options.headers !== undefined) checkHeaders(options.headers);
  const { transaction } = options;
  if (transaction === undefined) return;
  if (typeof transaction?.query !== 'function') {
    throw new UsageError(`transaction must be a database client with an open transaction, not ${show(transaction)}`);
  }
  if ('totalCount' in transaction) {
    throw new UsageError('transaction is a pool, which has no transaction. Pass the client from pool.connect()');
  }
}

function checkHeaders(headers: Headers): void {
  if (!isPlain(headers)) {
    throw new UsageError(`headers must be an object of strings, not ${show(headers)}`);
  }
  for (const name of Object.keys(headers)) {
    const value = headers[name];
    if (typeof value !== 'string')
      throw new UsageError(`The header ${show(name)} must be a string, not ${show(value)}`);
  }
}

function detailsOf(type: string | undefined, body: EncodedBody, options: SendOptions, now: number): Details {
  const { headers, ttl, maxAttempts, timeout, priority, group, unique } = options;
  if (group !== undefined && unique !== undefined) throw new UsageError('A message cannot have both group and unique');
  return {
    encoding: body.encoding,
    headers,
    expiresAt: ttl === undefined ? undefined : now + parseDuration(ttl, 'ttl', 1),
    maxAttempts: maxAttempts === undefined ? undefined : checkInteger(maxAttempts, 'maxAttempts', 1),
    timeout: timeout === undefined ? undefined : parseDuration(timeout, 'timeout', 1),
    priority: priority === undefined ? undefined : checkInteger(priority, 'priority', -100, 100) || undefined,
    group: group === undefined ? undefined : checkKey(group, 'group'),
    unique: unique === undefined ? undefined : resolveUnique(unique, type, body),
  };
}

function resolveUnique(unique: Unique, type: string | undefined, { text, encoding }: EncodedBody): Details['unique'] {
  checkOptions(unique, ['key', 'onDuplicate'], 'unique');
  const onDuplicate = checkChoice(unique.onDuplicate, 'unique.onDuplicate', ['replace', 'keep']);
  if (unique.key !== undefined) return { key: checkKey(unique.key, 'unique.key'), onDuplicate };
  return {
    key: hash('sha256', JSON.stringify([type, encoding]) + (encoding ? text : canonicalJson(text))),
    onDuplicate,
  };
}
