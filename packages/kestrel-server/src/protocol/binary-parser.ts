import type { Input } from './input.ts';
import { Refusal } from './refusal.ts';
import type { Payload } from './session.ts';

export const REQUEST_MAGIC = 0x80;
const HEADER = 24;

export interface BinaryRequest {
  readonly opcode: number;
  readonly opaque: number;
  readonly key: string;
  /** The second word of the extras, where a set has its expiry. */
  readonly expiry: number | undefined;
  /** Unset if it was over the limit, and so is being skipped. */
  readonly value: Payload | undefined;
}

/** Returns the next whole request of memcached's binary protocol, if there is one. */
export function nextBinaryRequest(input: Input, maxValueSize: number): BinaryRequest | undefined {
  const { buffer, offset } = input;
  if (input.length < HEADER) return undefined;
  const extrasSize = buffer.readUInt8(offset + 4);
  const keyAt = HEADER + extrasSize;
  const valueAt = keyAt + buffer.readUInt16BE(offset + 2);
  const size = HEADER + buffer.readUInt32BE(offset + 8) - valueAt;
  if (buffer[offset] !== REQUEST_MAGIC || size < 0) throw new Refusal('malformed', 'not a request header');
  const fits = size <= maxValueSize;
  if (input.length < valueAt + (fits ? size : 0)) return undefined;
  input.skip(valueAt + size);
  return {
    opcode: buffer.readUInt8(offset + 1),
    opaque: buffer.readUInt32BE(offset + 12),
    key: buffer.toString('latin1', offset + keyAt, offset + valueAt),
    expiry: extrasSize === 8 ? buffer.readInt32BE(offset + HEADER + 4) : undefined,
    value: fits ? { buffer, start: offset + valueAt, size } : undefined,
  };
}
