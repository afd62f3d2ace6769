import type { Item } from '../journal/records.ts';
import { isPassword } from '../password.ts';
import { allStats, dumpStats, VERSION } from '../stats.ts';
import { type BinaryRequest, nextBinaryRequest } from './binary-parser.ts';
import type { Protocol, ProtocolOwner } from './connection.ts';
import { parseGet } from './get-options.ts';
import type { Input } from './input.ts';
import { Refusal } from './refusal.ts';
import type { ReadReplies, Session } from './session.ts';

const Opcode = {
  get: 0x00,
  set: 0x01,
  delete: 0x04,
  quit: 0x07,
  flush: 0x08,
  noop: 0x0a,
  version: 0x0b,
  stat: 0x10,
  saslList: 0x20,
  saslAuth: 0x21,
} as const;

const Code = {
  ok: 0x00,
  notFound: 0x01,
  tooLarge: 0x03,
  invalid: 0x04,
  notStored: 0x05,
  unauthorized: 0x20,
  unknownCommand: 0x81,
  unavailable: 0x86,
} as const;

const RESPONSE_MAGIC = 0x81;
const NO_CAS = '\0'.repeat(8);
const FLUSH_SUFFIX = '/flush';
/** All that a stranger can make the server hold. */
const MAX_CREDENTIALS_SIZE = 8192;

/** memcached's binary protocol, as far as a queue has use for it. */
export class BinaryProtocol implements Protocol, ReadReplies {
  readonly #owner: ProtocolOwner;
  readonly #session: Session;
  #isTrusted: boolean;
  /** Those of the request being served. A read that waits holds up the rest, so there is only ever one. */
  #opcode = 0;
  #opaque = 0;

  constructor(owner: ProtocolOwner) {
    this.#owner = owner;
    this.#session = owner.session;
    this.#isTrusted = owner.session.context.password === undefined;
  }

  serveNext(input: Input): boolean {
    const limit = this.#isTrusted ? this.#session.context.queues.config.largestItem : 0;
    this.#opaque = 0;
    const request = nextBinaryRequest(input, Math.max(limit, MAX_CREDENTIALS_SIZE));
    if (!request) return false;
    this.#opcode = request.opcode;
    this.#opaque = request.opaque;
    if (request.opcode === Opcode.saslList) this.#reply(Code.ok, 'PLAIN');
    else if (request.opcode === Opcode.saslAuth) this.#authenticate(request);
    else if (this.#isTrusted) this.#serve(request);
    else this.#turnAway('a password is required');
    return true;
  }

  refuse({ kind, message }: Refusal): void {
    this.#reply(kind === 'unavailable' ? Code.unavailable : Code.invalid, message);
  }

  hit(_name: string, item: Item, flags: number): void {
    this.#owner.outbox.push(this.#header(Code.ok, 4 + item.size, 0, 4) + uint32(flags));
    this.#owner.outbox.push(item);
  }

  miss(): void {
    this.#reply(Code.notFound);
  }

  #serve(request: BinaryRequest): void {
    const session = this.#session;
    const { key } = request;
    switch (request.opcode) {
      case Opcode.get:
        session.get(parseGet(key), this);
        break;
      case Opcode.set:
        this.#set(request);
        break;
      case Opcode.delete:
        if (key.endsWith(FLUSH_SUFFIX)) session.flush(key.slice(0, -FLUSH_SUFFIX.length));
        else session.delete(key);
        this.#reply(Code.ok);
        break;
      case Opcode.flush:
        session.flush();
        this.#reply(Code.ok);
        break;
      case Opcode.stat:
        this.#stats(key);
        break;
      case Opcode.noop:
        this.#reply(Code.ok);
        break;
      case Opcode.version:
        this.#reply(Code.ok, VERSION);
        break;
      case Opcode.quit:
        this.#reply(Code.ok);
        this.#owner.finish();
        break;
      default:
        this.#reply(Code.unknownCommand, 'unknown command');
    }
  }

  #set({ key, expiry, value }: BinaryRequest): void {
    if (expiry === undefined) throw new Refusal('malformed', 'a set needs flags and an expiry');
    const receipt = this.#session.set(key, expiry, value);
    const refused = this.#header(value ? Code.notStored : Code.tooLarge, 0);
    const replies = { stored: this.#header(Code.ok, 0), refused, failed: refused, unknown: undefined };
    this.#owner.outbox.push({ receipt, replies });
  }

  #stats(key: string): void {
    const [group, ...names] = key.split(' ');
    if (key !== '' && group !== 'dump_stats') throw new Refusal('illegal', 'STAT takes no key, or dump_stats');
    const queues = this.#session.inspect();
    const stats =
      key === ''
        ? allStats(queues)
        : dumpStats(queues, names)
            .filter(([, fields]) => fields.length > 0)
            .map(([name, fields]) => [`queue_${name}`, fields.join(' ')] as const);
    for (const [field, value] of stats) {
      const body = field + value;
      this.#owner.outbox.push(this.#header(Code.ok, body.length, field.length) + body);
    }
    this.#reply(Code.ok);
  }

  /** PLAIN sends two user names and the password, with NUL between them. Any user will do. */
  #authenticate({ key, value }: BinaryRequest): void {
    const message = value?.buffer.toString('latin1', value.start, value.start + value.size) ?? '';
    const password = Buffer.from(message.split('\0').slice(2).join('\0'), 'latin1');
    if (key !== 'PLAIN' || !isPassword(this.#session.context.password, password)) {
      this.#turnAway('authentication failed');
      return;
    }
    this.#isTrusted = true;
    this.#owner.trust();
    this.#reply(Code.ok, 'Authenticated');
  }

  #turnAway(reason: string): void {
    this.#reply(Code.unauthorized, reason);
    this.#owner.finish();
  }

  #reply(code: number, body = ''): void {
    this.#owner.outbox.push(this.#header(code, body.length) + body);
  }

  #header(code: number, bodySize: number, keySize = 0, extrasSize = 0): string {
    const start = String.fromCharCode(
      RESPONSE_MAGIC,
      this.#opcode,
      keySize >> 8,
      keySize & 255,
      extrasSize,
      0,
      0,
      code,
    );
    return start + uint32(bodySize) + uint32(this.#opaque) + NO_CAS;
  }
}

function uint32(value: number): string {
  return String.fromCharCode(value >>> 24, (value >>> 16) & 255, (value >>> 8) & 255, value & 255);
}
