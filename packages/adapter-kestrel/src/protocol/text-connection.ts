import { connect, type Socket } from 'node:net';
import { RefusedError } from '@ackord/core';
import { type Address, Connection, type Entry, type Fields, type Value, type Waiter } from './connection.ts';
import { ReplyReader } from './reply-reader.ts';

/** Every socket reads into this, which spares an allocation for each reply. */
const readBuffer = Buffer.allocUnsafe(64 * 1024);
const ERROR_LINE = /^(?:CLIENT_|SERVER_)?ERROR\b/;

interface Request extends Waiter<Value | undefined> {
  /** Takes a line of the reply, and says whether it was the last. */
  readonly take: (line: string) => boolean;
}

function unexpected(line: string): never {
  throw new Error(`the reply ${JSON.stringify(line.slice(0, 80))} is not Kestrel's`);
}

const takeEnd = (line: string) => line === 'END' || unexpected(line);

/** A connection that speaks Kestrel's memcache text protocol. */
export class TextConnection extends Connection {
  readonly #socket: Socket;
  #requests: Request[] = [];
  #value: Value | undefined;

  constructor(address: Address) {
    super(address);
    const reader = new ReplyReader(
      (line) => this.#onLine(line),
      (value) => {
        this.#value = value;
      },
    );
    const callback = (length: number) => {
      this.silentMs = 0;
      try {
        reader.push(readBuffer, length);
      } catch (error) {
        this.fail(error);
      }
      return true;
    };
    this.#socket = connect({ ...address, onread: { buffer: readBuffer, callback } }, () => {
      this.established = true;
    });
    this.attach(this.#socket);
  }

  get pending(): number {
    return this.#requests.length;
  }

  async set(entries: readonly Entry[], onReply: (index: number, stored: boolean) => void): Promise<void> {
    const parts: (string | Buffer)[] = [];
    let text = '';
    let bytes = 0;
    for (const { name, data } of entries) {
      const length = Buffer.byteLength(data);
      bytes += length;
      text += `set ${name} 0 0 ${length}\r\n`;
      if (typeof data === 'string' && length < readBuffer.length) {
        text += data;
      } else {
        parts.push(text, data);
        text = '';
      }
      text += '\r\n';
    }

    let index = 0;
    const take = (line: string) => {
      onReply(index, line === 'STORED' || (line === 'NOT_STORED' ? false : unexpected(line)));
      return ++index === entries.length;
    };
    this.#socket.cork();
    if (!this.failure) for (const part of parts) this.#socket.write(part);
    const replied = this.#request(text, take, bytes);
    this.#socket.uncork();
    await replied;
  }

  get(key: string): Promise<Value | undefined> {
    return this.#request(`get ${key}\r\n`, takeEnd);
  }

  flush(name: string): Promise<unknown> {
    return this.#request(`flush ${name}\r\n`, takeEnd);
  }

  async version(): Promise<string> {
    let version = '';
    await this.#request('version\r\n', (line) => {
      version = line.startsWith('VERSION ') ? line.slice('VERSION '.length) : unexpected(line);
      return true;
    });
    return version;
  }

  async stats(): Promise<Fields> {
    const fields: Fields = new Map();
    await this.#request('stats\r\n', (line) => {
      const [word, name = '', value = ''] = line.split(' ');
      if (word !== 'STAT') return takeEnd(line);
      fields.set(name, value);
      return false;
    });
    return fields;
  }

  async dumpStats(names: readonly string[] = []): Promise<Map<string, Fields>> {
    const queues = new Map<string, Fields>();
    let fields: Fields = new Map();
    await this.#request(`${['dump_stats', ...names].join(' ')}\r\n`, (line) => {
      const equals = line.indexOf('=');
      if (line.startsWith("queue '")) {
        fields = new Map();
        queues.set(line.slice("queue '".length, -"' {".length), fields);
      } else if (equals > 0) {
        fields.set(line.slice(0, equals).trim(), line.slice(equals + 1));
      }
      return line === 'END';
    });
    return queues;
  }

  protected rejectPending(error: Error): void {
    for (const request of this.#requests.splice(0)) request.reject(error);
  }

  #request(text: string, take: Request['take'], bytes?: number): Promise<Value | undefined> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      this.begin(bytes);
      this.#requests.push({ take, resolve, reject });
      this.#socket.write(text);
    });
  }

  #onLine(line: string): void {
    const request = this.#requests[0] ?? unexpected(line);
    // Every error that our requests can meet closes the connection, so none of those behind it has run either.
    if (line !== 'END' && ERROR_LINE.test(line)) {
      const hint = line === 'SERVER_ERROR' ? ', as it does when its status is READONLY or QUIESCENT' : '';
      throw new RefusedError(`${this.label} answered ${line.slice(0, 200)}${hint}`);
    }
    if (!request.take(line)) return;
    this.#requests.shift();
    request.resolve(this.#value);
    this.#value = undefined;
  }
}
