import type { Socket } from 'node:net';
import { messageOf } from '../errors.ts';
import { adopt } from './adopt.ts';
import { BinaryProtocol } from './binary.ts';
import { REQUEST_MAGIC } from './binary-parser.ts';
import { Input } from './input.ts';
import { Lease, type LeaseHolder } from './lease.ts';
import { Outbox, type OutboxOwner } from './outbox.ts';
import { Refusal } from './refusal.ts';
import { type ServerContext, Session, type SessionOwner } from './session.ts';
import { TextProtocol } from './text.ts';

/** A connection that cannot be served is still read this far, to see it hang up and to hear its pings. */
const MAX_UNSERVED_BYTES = 1024 * 1024;
const PASSWORD_DEADLINE_MS = 10_000;
/** How long a connection that has ended may go without reading its last replies. */
const LINGER_MS = 10_000;

export interface Protocol {
  /** Serves one request, or returns false if the input holds no whole one. */
  serveNext(input: Input): boolean;
  refuse(refusal: Refusal): void;
}

export interface ProtocolOwner {
  readonly session: Session;
  readonly outbox: Outbox;
  /** Serves nothing more, and hangs up after the replies so far. */
  finish(): void;
  /** The client has given the password. */
  trust(): void;
}

/** One client's socket: feeds its requests to a protocol, as fast as it reads the replies. */
export class Connection implements ProtocolOwner, SessionOwner, OutboxOwner, LeaseHolder {
  readonly session: Session;
  readonly outbox: Outbox;
  readonly closed: Promise<void>;
  readonly #socket: Socket;
  readonly #input = new Input();
  readonly #lease = new Lease(this);
  #protocol: Protocol | undefined;
  #deadline: NodeJS.Timeout | undefined;
  /** Requests may be waiting behind a read or behind unsent replies. */
  #isStalled = false;
  #hasClientEnded = false;
  #isFinished = false;

  constructor(accepted: Socket, context: ServerContext) {
    const socket = adopt(accepted, (chunk) => this.#receive(chunk));
    this.#socket = socket;
    this.session = new Session(context, this);
    this.outbox = new Outbox(socket, context.queues.turn, this);
    if (context.password !== undefined) this.#cutIn(PASSWORD_DEADLINE_MS);
    socket.on('end', () => {
      this.#hasClientEnded = true;
      this.#serve();
    });
    socket.on('error', () => this.cut());
    this.closed = new Promise<void>((resolve) => socket.on('close', () => resolve())).then(() => this.cut());
  }

  get isLeased(): boolean {
    return this.session.reads.leased > 0;
  }

  get isHeld(): boolean {
    return this.outbox.isHeld;
  }

  startLease(ms: number): void {
    this.#lease.start(ms);
  }

  trust(): void {
    clearTimeout(this.#deadline);
  }

  sent(bytes: number): void {
    this.session.context.queues.counters.bytes_written += bytes;
    this.#lease.touch();
    if (this.#isFinished) this.#endIfSent();
    // Not at once: other replies of this turn are still to be sent, and must not overtake their journal writes.
    else if (this.#isStalled) process.nextTick(this.#serve);
  }

  /** Reads that are open count as lapsed, unless it is the server that is stopping. */
  finish(how: 'lapse' | 'abort' = 'lapse'): void {
    if (this.#isFinished) return;
    this.#end(how);
    // Closing with unread input would reset the connection, and could take the last replies with it.
    this.#socket.resume();
    this.#socket.setTimeout(LINGER_MS, () => this.cut());
    this.#endIfSent();
  }

  cut(): void {
    this.#end('lapse');
    clearTimeout(this.#deadline);
    this.#socket.destroy();
  }

  #end(how: 'lapse' | 'abort'): void {
    this.#isFinished = true;
    this.#lease.stop();
    this.session.end(how);
  }

  #endIfSent(): void {
    if (!this.outbox.isEmpty || !this.#socket.writable) return;
    this.#socket.end();
    this.#cutIn(LINGER_MS);
  }

  #cutIn(ms: number): void {
    clearTimeout(this.#deadline);
    this.#deadline = setTimeout(() => this.cut(), ms);
  }

  #receive(chunk: Buffer): void {
    if (this.#isFinished) return;
    this.session.context.queues.counters.bytes_read += chunk.length;
    this.#lease.touch();
    this.session.reads.prove();
    this.#protocol ??= chunk[0] === REQUEST_MAGIC ? new BinaryProtocol(this) : new TextProtocol(this);
    this.#input.append(chunk);
    this.#serve();
  }

  readonly #serve = (): void => {
    const wasStalled = this.#isStalled;
    try {
      while (!this.#isFinished) {
        this.#isStalled = this.session.isWaiting || this.outbox.isFull;
        if (this.#isStalled || !(this.session.proceed() || this.#protocol?.serveNext(this.#input))) break;
      }
    } catch (error) {
      this.#refuse(error);
    }
    this.#input.keep();
    if (this.#isFinished) return;
    // A waiter that has hung up must not be handed an item.
    if (this.#hasClientEnded && (this.session.isWaiting || !this.#isStalled)) this.finish();
    else if (this.#isStalled && this.#input.length > MAX_UNSERVED_BYTES) this.#socket.pause();
    else if (wasStalled) this.#socket.resume();
  };

  #refuse(error: unknown): void {
    if (error instanceof Refusal) this.#protocol?.refuse(error);
    else {
      this.session.context.queues.disk.log(`A request failed: ${messageOf(error)}`);
      this.#protocol?.refuse(new Refusal('unavailable', 'the server failed; see its log'));
    }
    this.finish();
  }
}
