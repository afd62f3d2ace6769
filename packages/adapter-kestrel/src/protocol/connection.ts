import type { Socket } from 'node:net';
import { AckordError, describeError, StoreError, UnavailableError } from '@ackord/core';

/** Where a server listens. */
export interface Address {
  readonly host: string;
  readonly port: number;
}

/** An item to add to the Kestrel queue `name`. */
export interface Entry {
  readonly name: string;
  readonly data: string | Buffer;
}

/** An item that a get returned. */
export interface Value {
  readonly data: Buffer;
  readonly flags: number;
}

/** A server's figures, or one queue's, by name. */
export type Fields = Map<string, string>;

/** A request whose reply has not come. */
export interface Waiter<Reply> {
  resolve(reply: Reply): void;
  reject(error: Error): void;
}

/** The slowest link that a large write is given time for. */
const BYTES_PER_MS = 1000;

export function describeAddress({ host, port }: Address): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

/**
 * One socket, on which requests are pipelined and answered in order. Open reads belong to the socket, so it never
 * reconnects: once it has failed, so does every request.
 */
export abstract class Connection {
  readonly label: string;
  readonly openedAt = performance.now();
  /** Why it can no longer be used. */
  failure: Error | undefined;
  /** Whether any request can have reached the server. */
  established = false;
  /** How long a reply has been awaited with no byte heard. Its pool counts this up. */
  silentMs = 0;
  /** Silence that is no sign of trouble, such as that of a waiting get. It ends with the requests under way. */
  graceMs = 0;
  onFailure: (() => void) | undefined;
  protected socket: Socket | undefined;

  constructor(address: Address) {
    this.label = `Kestrel at ${describeAddress(address)}`;
  }

  /** How many requests await their reply. */
  abstract get pending(): number;

  /** Adds the entries with one write, and says of each, as its reply comes, whether it was stored. */
  abstract set(entries: readonly Entry[], onReply: (index: number, stored: boolean) => void): Promise<void>;

  /** `key` is a queue's name with its options, such as `jobs/close/open`. */
  abstract get(key: string): Promise<Value | undefined>;

  abstract flush(name: string): Promise<unknown>;

  abstract version(): Promise<string>;

  /** The server's figures, with those of every queue among them. */
  abstract stats(): Promise<Fields>;

  /** The figures of these queues, or of all. It creates none. */
  abstract dumpStats(names?: readonly string[]): Promise<Map<string, Fields>>;

  protected abstract rejectPending(error: Error): void;

  /** Drops the socket, which returns its open read to the queue. */
  fail(cause: unknown): void {
    if (this.failure) return;
    this.failure = cause instanceof AckordError ? cause : this.#explain(cause);
    this.socket?.destroy();
    this.onFailure?.();
    this.rejectPending(this.failure);
  }

  protected attach(socket: Socket): void {
    this.socket = socket.setNoDelay(true);
    socket.on('error', (error) => this.fail(error));
    socket.on('end', () => this.fail(new Error('the server closed the connection')));
    socket.on('close', () => this.fail(new Error('the connection closed')));
  }

  /** Call before each request. */
  protected begin(bytes = 0): void {
    if (this.pending === 0) this.silentMs = this.graceMs = 0;
    this.graceMs += bytes / BYTES_PER_MS;
  }

  #explain(cause: unknown): Error {
    return this.established
      ? new StoreError(`${this.label} did not answer: ${describeError(cause)}`, { cause })
      : new UnavailableError(`${this.label} cannot be reached: ${describeError(cause)}`, { cause });
  }
}
