import { describeError, FormatError, hidePasswords } from '../errors.ts';
import type { Encoding } from './body.ts';
import type { ErrorSummary, Failure, Headers } from './message.ts';

const VERSION = 1;
const LONGEST_TEXT = 8000;

/** A {@link Failure} as it is stored. */
export type StoredFailure = Omit<Failure, 'at'> & { readonly at: number };

/** What only some messages carry. Times are epoch milliseconds. */
export interface Details {
  readonly encoding?: Encoding | undefined;
  readonly headers?: Headers | undefined;
  readonly expiresAt?: number | undefined;
  readonly maxAttempts?: number | undefined;
  readonly timeout?: number | undefined;
  readonly priority?: number | undefined;
  readonly group?: string | undefined;
  readonly unique?: { readonly key: string; readonly onDuplicate: 'replace' | 'keep' } | undefined;
  /** The number of its next attempt. Present once it has been put back. */
  readonly attempt?: number | undefined;
  /** What its last attempt threw. */
  readonly error?: ErrorSummary | undefined;
  /** It is a dead letter. */
  readonly failure?: StoredFailure | undefined;
  /** It has died, but its dead letter could not be stored yet. */
  readonly dying?: StoredFailure | undefined;
  /** The last walk through its queue that saw it. */
  readonly walk?: string | undefined;
}

/** All that is stored of a message besides its id and body, as the JSON text `[version, type, sentAt, details?]`. */
export interface Envelope {
  readonly type: string | undefined;
  readonly sentAt: number;
  readonly details: Details;
}

export const NO_DETAILS: Details = Object.freeze({});

export function writeEnvelope({ type, sentAt, details }: Envelope): string {
  return JSON.stringify(details === NO_DETAILS ? [VERSION, type, sentAt] : [VERSION, type, sentAt, details]);
}

/** Throws `FormatError` for anything but a sound envelope of this version. */
export function readEnvelope(text: string): Envelope {
  let fields: unknown;
  try {
    fields = JSON.parse(text);
  } catch (cause) {
    throw new FormatError('The envelope is damaged: it is not JSON', { cause });
  }
  const [version, type, sentAt, details = NO_DETAILS] = Array.isArray(fields) ? fields : [];
  if (typeof version === 'number' && version > VERSION) {
    throw new FormatError(`The envelope has format version ${version}, and this release reads version ${VERSION}`);
  }
  if (version !== VERSION || (type !== null && !isText(type)) || !isNumber(sentAt) || !areSound(details)) {
    throw new FormatError('The envelope is damaged: a field is missing or has the wrong type');
  }
  Object.freeze(details.headers);
  return { type: type ?? undefined, sentAt, details };
}

const isText = (value: unknown) => typeof value === 'string';
const isNumber = (value: unknown) => typeof value === 'number';
const isObject = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;
const isFailure = (value: unknown) => isObject(value) && isText(value.reason) && isNumber(value.at);

const SOUND: Record<keyof Details, (value: unknown) => boolean> = {
  encoding: isText,
  headers: (value) => isObject(value) && Object.values(value).every(isText),
  expiresAt: isNumber,
  maxAttempts: isNumber,
  timeout: isNumber,
  priority: isNumber,
  group: isText,
  unique: (value) => isObject(value) && isText(value.key),
  attempt: isNumber,
  error: isObject,
  failure: isFailure,
  dying: isFailure,
  walk: isText,
};

function areSound(details: unknown): details is Details {
  if (!isObject(details)) return false;
  for (const key in details) if (Object.hasOwn(SOUND, key) && !SOUND[key as keyof Details](details[key])) return false;
  return true;
}

/** What is worth storing of anything that a handler can throw. */
export function summarize(error: unknown): ErrorSummary {
  const tidy = (text: string) => hidePasswords(text.slice(0, LONGEST_TEXT));
  const text = (value: unknown) => (isText(value) ? tidy(value) : undefined);
  try {
    const { name, message, code, stack } = Object(error);
    return {
      name: text(name) ?? 'Error',
      message: text(message) || tidy(describeError(error)),
      code: Number.isFinite(code) ? code : text(code),
      stack: text(stack),
    };
  } catch {
    return { name: 'Error', message: tidy(describeError(error)) };
  }
}
