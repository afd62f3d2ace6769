import { isUint8Array } from 'node:util/types';
import { describeError, FormatError, InvalidMessageError, UsageError } from '../errors.ts';
import { LIMITS } from '../limits.ts';
import { checkKey } from '../names.ts';
import { checkFunction, show } from '../options.ts';
import { toJson, tooLarge } from './json.ts';

/** Replaces JSON as the form of the bodies that a client sends. The client still reads JSON and bytes. */
export interface Codec {
  /** Stored with each message, so that it is never decoded by another codec. */
  readonly name: string;
  encode(body: unknown): Uint8Array;
  decode(bytes: Uint8Array): unknown;
}

/** JSON if absent. The others are base64: a `Uint8Array` body, data that could not be read, or a codec's output. */
export type Encoding = 'bytes' | 'raw' | `codec:${string}`;

/** A body as it is stored. */
export interface EncodedBody {
  readonly text: string;
  readonly encoding: Encoding | undefined;
}

export function checkCodec(codec: Codec): Codec {
  checkKey(codec?.name, 'codec.name');
  checkFunction(codec.encode, 'codec.encode');
  checkFunction(codec.decode, 'codec.decode');
  return codec;
}

export function encodeBody(body: unknown, codec: Codec | undefined): EncodedBody {
  if (ArrayBuffer.isView(body) && isUint8Array(body)) return { text: toBase64(body), encoding: 'bytes' };
  if (!codec) return { text: toJson(body), encoding: undefined };
  let bytes: Uint8Array;
  try {
    bytes = codec.encode(body);
  } catch (cause) {
    throw new InvalidMessageError(`The codec "${codec.name}" cannot encode the body: ${describeError(cause)}`, {
      cause,
    });
  }
  if (!isUint8Array(bytes)) throw new UsageError(`codec.encode must return a Uint8Array, not ${show(bytes)}`);
  return { text: toBase64(bytes), encoding: `codec:${codec.name}` };
}

/** Throws if the body cannot be read. */
export function decodeBody(text: string, encoding: Encoding | undefined, codec: Codec | undefined): unknown {
  if (encoding === undefined) return JSON.parse(text);
  if (encoding === 'bytes') return bytesOf(text, encoding);
  if (encoding === `codec:${codec?.name}`) return codec?.decode(bytesOf(text, encoding));
  if (encoding === 'raw') throw new FormatError('The stored data is not a message that Ackord wrote');
  throw new FormatError(`The body was encoded by ${show(encoding)}, which this client was not given`);
}

/** The bytes behind a stored body, in memory of their own. */
export function bytesOf(text: string, encoding: Encoding | undefined): Uint8Array {
  return new Uint8Array(Buffer.from(text, encoding ? 'base64' : 'utf8'));
}

/** Refuses a message whose body and headers are past the limit. */
export function checkSize({ text, encoding }: EncodedBody, headers: object | undefined): void {
  const headerBytes = headers ? Buffer.byteLength(JSON.stringify(headers)) : 0;
  // Three bytes a character is the most that UTF-8 takes, so nearly no body needs measuring.
  if (text.length * 3 + headerBytes <= LIMITS.messageBytes) return;
  if (Buffer.byteLength(text, encoding ? 'base64' : 'utf8') + headerBytes > LIMITS.messageBytes) throw tooLarge();
}

function toBase64(bytes: Uint8Array): string {
  if (bytes.byteLength > LIMITS.messageBytes) throw tooLarge();
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString('base64');
}
