import { RefusedError } from '@ackord/core';
import memjs from 'memjs';
import { type Address, Connection, type Entry, type Fields, type Value } from './connection.ts';

const OPCODE = { get: 0x00, set: 0x01, delete: 0x04, version: 0x0b };
const STATUS = { ok: 0x00, notFound: 0x01, tooLarge: 0x03, notStored: 0x05 };
const HEADER_BYTES = 24;
const NO_FLAGS_OR_EXPIRY = Buffer.alloc(8);
/** The pool judges silence, so memjs's limit on connecting is put out of the way. */
const A_DAY_IN_SECONDS = 86_400;

/** A SASL PLAIN login. */
export interface Login {
  readonly username: string;
  readonly password: string;
}

/**
 * A connection that speaks the binary protocol: one memjs client, on one socket. memjs would retry and reconnect without
 * a word, so it gets one attempt, and no call at all once its socket has closed.
 */
export class BinaryConnection extends Connection {
  readonly #client: memjs.Client;
  readonly #rejects = new Set<(error: Error) => void>();

  constructor(address: Address, login: Login | undefined) {
    super(address);
    const server = new memjs.Server(address.host, address.port, undefined, undefined, { timeout: A_DAY_IN_SECONDS });
    // Set afterwards, since the constructor fills what is missing from environment variables.
    server.username = login?.username;
    server.password = login?.password;
    server.responseHandler = this.#wholeResponses(server.responseHandler.bind(server));
    // No request has this number, so it hears only of the connection.
    server.onError(-1, (error) => this.fail(error));
    server.sock(false, () => {
      this.established = true;
      // So that memjs does not keep a timer of its own for every connection.
      server.timeoutSet = true;
    });
    this.attach(server._socket);
    this.#client = new memjs.Client([server], { retries: 1, logger: { log() {} } });
  }

  get pending(): number {
    return this.#rejects.size;
  }

  async set(entries: readonly Entry[], onReply: (index: number, stored: boolean) => void): Promise<void> {
    this.socket?.cork();
    const replies = entries.map(async ({ name, data }, index) => {
      const { header } = await this.#perform(OPCODE.set, name, [STATUS.notStored, STATUS.tooLarge], data);
      onReply(index, header.status === STATUS.ok);
    });
    this.socket?.uncork();
    const failed = (await Promise.allSettled(replies)).find((reply) => reply.status === 'rejected');
    if (failed) throw failed.reason;
  }

  async get(key: string): Promise<Value | undefined> {
    const { header, val, extras } = await this.#perform(OPCODE.get, key, [STATUS.notFound]);
    return header.status === STATUS.ok ? { data: val, flags: extras.readUInt32BE(0) } : undefined;
  }

  flush(name: string): Promise<unknown> {
    return this.#perform(OPCODE.delete, `${name}/flush`, [STATUS.notFound]);
  }

  async version(): Promise<string> {
    return (await this.#perform(OPCODE.version, '', [])).val.toString();
  }

  stats(): Promise<Fields> {
    return this.#stats('');
  }

  async dumpStats(names: readonly string[] = []): Promise<Map<string, Fields>> {
    const queues = await this.#stats(['dump_stats', ...names].join(' '));
    const fieldsOf = (text: string) => new Map(text.split(' ').map((field) => field.split('=') as [string, string]));
    return new Map(Array.from(queues, ([key, text]) => [key.slice('queue_'.length), fieldsOf(text)]));
  }

  /** memjs reports a denied login, and nothing else, as a string. */
  override fail(cause: unknown): void {
    const isDenied = typeof cause === 'string';
    super.fail(isDenied ? new RefusedError(`${this.label} denied the login: the password is missing or wrong`) : cause);
  }

  protected rejectPending(error: Error): void {
    for (const reject of this.#rejects) reject(error);
    this.#rejects.clear();
  }

  #stats(key: string): Promise<Fields> {
    return this.#request(0, (finish) => {
      this.#client.statsWithKey(key, (error, _server, stats) => {
        if (error) this.fail(error);
        else finish(new Map(Object.entries(stats)));
      });
    });
  }

  /** Goes beneath `get` and `set`, which turn a status into a sentence. `answers` are the statuses that are no fault. */
  async #perform(opcode: number, key: string, answers: number[], data?: string | Buffer): Promise<memjs.Response> {
    const response = await this.#request<memjs.Response>(data?.length ?? 0, (finish) => {
      this.#client.incrSeq();
      const { seq } = this.#client;
      const extras = data === undefined ? '' : NO_FLAGS_OR_EXPIRY;
      const request = memjs.Utils.makeRequestBuffer(opcode, key, extras, data ?? '', seq);
      this.#client.perform(key, request, seq, (error, reply) => (error ? this.fail(error) : finish(reply)));
    });
    const { status } = response.header;
    if (status === STATUS.ok || answers.includes(status)) return response;
    throw new RefusedError(`${this.label} answered with status ${status}: ${response.val.toString('utf8', 0, 80)}`);
  }

  #request<Reply>(bytes: number, start: (finish: (reply: Reply) => void) => void): Promise<Reply> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      this.begin(bytes);
      this.#rejects.add(reject);
      start((reply) => {
        this.#rejects.delete(reject);
        resolve(reply);
      });
    });
  }

  /** memjs copies all that it has at every chunk, which takes seconds for a large item. So it gets whole responses. */
  #wholeResponses(handle: (responses: Buffer) => void): (chunk: Buffer) => void {
    let chunks: Buffer[] = [];
    let length = 0;
    let needed = HEADER_BYTES;
    return (chunk) => {
      this.silentMs = 0;
      chunks.push(chunk);
      length += chunk.length;
      if (length < needed) return;
      const bytes = chunks.length === 1 ? chunk : Buffer.concat(chunks);
      const sizeAt = (start: number) =>
        HEADER_BYTES + (length - start < HEADER_BYTES ? 0 : bytes.readUInt32BE(start + 8));
      let end = 0;
      while (end + sizeAt(end) <= length) end += sizeAt(end);
      needed = sizeAt(end);
      length -= end;
      chunks = length ? [bytes.subarray(end)] : [];
      if (end && !this.failure) handle(bytes.subarray(0, end));
    };
  }
}
