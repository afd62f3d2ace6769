import { type Get, parseGet } from './get-options.ts';
import type { Input } from './input.ts';
import { Refusal, requireInt32, toInt32 } from './refusal.ts';
import type { Payload } from './session.ts';

/** Including the line's end. */
export const MAX_LINE_BYTES = 64 * 1024;

const LF = 10;
const CR = 13;
const ZERO = 48;
const STORAGE_COMMANDS = new Set(['set', 'add', 'replace', 'append', 'prepend', 'cas']);
/** The bytes after a payload, which Kestrel skips unchecked. */
const TERMINATOR = 2;
const MAX_REMEMBERED_LINE = 512;
/** No number this short is past 32 bits. */
const MAX_LENGTH_DIGITS = 9;

interface SetLine {
  readonly kind: 'set';
  readonly command: string;
  readonly name: string;
  readonly hasValidFlags: boolean;
  readonly expiry: number | undefined;
  readonly size: number;
}

export type TextRequest =
  | { readonly kind: 'get'; readonly get: Get }
  | SetLine
  | { readonly kind: 'other'; readonly command: string; readonly args: string[] };

/** Splits Kestrel's text protocol into requests, however the bytes are divided. */
export class TextParser {
  /** That of the set last returned. Unset if it was over the limit, and so is being skipped. */
  payload: Payload | undefined;
  /** A set whose payload has not all come. */
  #pending: SetLine | undefined;
  /** How much of an unfinished line is known to have no line end. */
  #searched = 0;
  /** Busy clients repeat one line, or a set's up to its length, which is then recognised without being decoded. */
  #lastLine = new Uint8Array(0);
  #lastRequest: TextRequest | undefined;

  /** Returns the next whole request, if there is one. Throws a `Refusal` for one that cannot be read. */
  next(input: Input, maxItemSize: number): TextRequest | undefined {
    this.payload = undefined;
    const request = this.#pending ?? this.#repeatedLine(input) ?? this.#line(input);
    if (request?.kind !== 'set') return request;
    const { size } = request;
    if (size <= maxItemSize) {
      this.#pending = input.length < size + TERMINATOR ? request : undefined;
      if (this.#pending) return undefined;
      this.payload = { buffer: input.buffer, start: input.offset, size };
    }
    this.#pending = undefined;
    input.skip(size + TERMINATOR);
    return request;
  }

  #repeatedLine(input: Input): TextRequest | undefined {
    const last = this.#lastLine;
    const { buffer, offset } = input;
    if (input.length < last.length || this.#searched > 0) return undefined;
    for (let i = 0; i < last.length; i++) if (buffer[offset + i] !== last[i]) return undefined;
    const request = this.#lastRequest;
    if (request?.kind === 'set') return withLengthAt(offset + last.length, input, request);
    input.offset += last.length;
    return request;
  }

  #line(input: Input): TextRequest | undefined {
    const { buffer, offset } = input;
    if (input.length === 0) return undefined;
    const end = buffer.indexOf(LF, offset + this.#searched);
    if ((end < 0 ? input.length : end - offset) >= MAX_LINE_BYTES) throw new Refusal('illegal', 'line too long');
    this.#searched = end < 0 ? input.length : 0;
    if (end < 0) return undefined;
    input.offset = end + 1;
    const line = buffer.toString('latin1', offset, end > offset && buffer[end - 1] === CR ? end - 1 : end);
    const request = parseLine(line);
    if (end - offset < MAX_REMEMBERED_LINE) {
      const stop = request.kind === 'set' ? offset + line.split(' ', 4).join(' ').length + 1 : end + 1;
      this.#lastLine = Uint8Array.prototype.slice.call(buffer, offset, stop);
      this.#lastRequest = request;
    }
    return request;
  }
}

/** The same set with another length, if plain digits and CRLF are all that is left of its line. */
function withLengthAt(start: number, input: Input, set: SetLine): SetLine | undefined {
  const { buffer } = input;
  let size = 0;
  let end = start;
  for (; end < start + MAX_LENGTH_DIGITS; end++) {
    const digit = (buffer[end] ?? 0) - ZERO;
    if (digit < 0 || digit > 9) break;
    size = size * 10 + digit;
  }
  if (end === start || buffer[end] !== CR || buffer[end + 1] !== LF) return undefined;
  input.offset = end + 2;
  return size === set.size ? set : { ...set, size };
}

function parseLine(line: string): TextRequest {
  const [word = '', ...args] = line.split(' ');
  while (args.at(-1) === '') args.pop();
  const command = word.toLowerCase();
  const [name, flags = '', expiry = '', length = ''] = args;
  if ((command === 'get' || command === 'gets') && name !== undefined) return { kind: 'get', get: parseGet(name) };
  if (!STORAGE_COMMANDS.has(command)) return { kind: 'other', command, args };
  const size = requireInt32(length, 'the length');
  if (size < 0) throw new Refusal('malformed', 'the length is negative');
  const hasValidFlags = toInt32(flags) !== undefined;
  return { kind: 'set', command, name: name ?? '', hasValidFlags, expiry: toInt32(expiry), size };
}
