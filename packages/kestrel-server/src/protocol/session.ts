import { MAX_TIMER_MS } from '../config.ts';
import { Receipt } from '../journal/receipt.ts';
import { Item } from '../journal/records.ts';
import { isQueueName } from '../names.ts';
import type { Queue, Waiter } from '../queue/queue.ts';
import type { Queues } from '../queue/queues.ts';
import type { Status } from '../status.ts';
import type { Get } from './get-options.ts';
import { OpenReads, type Settlement } from './open-reads.ts';
import { Refusal } from './refusal.ts';

/** Smaller expiry times are seconds from now, and the rest Unix seconds. memcached draws this line elsewhere. */
const FIRST_ABSOLUTE_EXPIRY = 1_000_000;

/** The server, as a connection sees it. */
export interface ServerContext {
  readonly queues: Queues;
  readonly status: Status;
  readonly maxOpen: number;
  readonly password: string | undefined;
  reload(): void;
  shutdown(): void;
}

/** Where a set's bytes lie in the input. */
export interface Payload {
  readonly buffer: Buffer;
  readonly start: number;
  readonly size: number;
}

/** How a protocol answers reads. */
export interface ReadReplies {
  hit(name: string, item: Item, flags: number): void;
  miss(): void;
}

export interface SessionOwner {
  startLease(ms: number): void;
}

/** What one connection's requests do, whichever protocol they come in. */
export class Session {
  readonly context: ServerContext;
  readonly reads = new OpenReads();
  readonly #queues: Queues;
  readonly #owner: SessionOwner;
  #waiter: (Waiter & { cancel(): void }) | undefined;
  #nextStep: (() => void) | undefined;
  #hasUnwrittenSets = false;

  constructor(context: ServerContext, owner: SessionOwner) {
    this.context = context;
    this.#queues = context.queues;
    this.#owner = owner;
  }

  get isWaiting(): boolean {
    return this.#waiter !== undefined;
  }

  /** With no payload, the item was too large to take in. */
  set(name: string, expiry: number, payload: Payload | undefined): Receipt {
    this.#requireWritable();
    this.#requireName(name);
    this.#queues.counters.cmd_set++;
    if (!payload) return Receipt.refused;
    const now = Date.now();
    const expiresAt = expiry === 0 ? 0 : expiry * 1000 + (expiry < FIRST_ABSOLUTE_EXPIRY ? now : 0);
    this.#hasUnwrittenSets = true;
    return this.#queues.add(name, new Item(payload.buffer, payload.start, payload.size, now, expiresAt));
  }

  /** Answers now, or once the wait is over. */
  get(get: Get, replies: ReadReplies): void {
    const { name, read } = get;
    if (get.leaseMs > 0 && this.reads.leased > 0) this.#owner.startLease(get.leaseMs);
    if (get.settle) this.reads.settleOldest(name, 1, get.settle);
    if (!read) {
      replies.miss();
      return;
    }
    const held = this.reads.count(name);
    if (read === 'remove' && held > 0) throw new Refusal('conflict', 'a read is open on this queue');
    this.#requireReadable();
    if (read === 'open' && held >= this.context.maxOpen) throw new Refusal('conflict', 'too many open reads');
    if (read === 'peek') this.#queues.counters.cmd_peek++;
    else this.#queues.counters.cmd_get++;
    this.#fetch(get, replies);
  }

  /** Opens items as they come, until the time, `max` or the open limit is reached, and ends with a miss. */
  monitor(name: string, seconds: number, max: number, replies: ReadReplies): void {
    this.#requireReadable();
    const deadline = performance.now() + seconds * 1000;
    let left = Math.min(max < 0 ? Infinity : max, this.context.maxOpen - this.reads.count(name));
    const step = (): void => {
      const waitMs = deadline - performance.now();
      if (left-- <= 0 || waitMs <= 0 || this.context.status.blocksReads) replies.miss();
      else this.#fetch({ name, settle: undefined, read: 'open', waitMs, leaseMs: 0 }, stream);
    };
    const stream: ReadReplies = {
      hit: (...hit) => {
        replies.hit(...hit);
        this.#nextStep = step;
      },
      miss: () => replies.miss(),
    };
    step();
  }

  /** Takes the next step of a `monitor`, if one is under way. It goes by steps so that it obeys the reply limit. */
  proceed(): boolean {
    const step = this.#nextStep;
    if (!step) return false;
    this.#nextStep = undefined;
    step();
    return true;
  }

  confirm(name: string, count: number): boolean {
    if (count <= 0 || count > this.reads.count(name)) return false;
    this.reads.settleOldest(name, count, 'close');
    return true;
  }

  /** With no name, every queue. */
  flush(name?: string): void {
    this.#requireWritable();
    for (const queue of this.#named(name)) queue.flush();
  }

  /** With no name, every queue. Kestrel lets that form through whatever the status. */
  flushExpired(name?: string): number {
    if (name !== undefined) this.#requireWritable();
    return this.#named(name).reduce((sum, queue) => sum + queue.expire(Date.now(), queue.settings.maxExpireSweep), 0);
  }

  delete(name: string): void {
    this.#requireWritable();
    this.#queues.delete(name);
  }

  /** The queues, with every change so far applied. */
  inspect(): Queues {
    this.#queues.turn.commit();
    return this.#queues;
  }

  /** Stops waiting, and returns every open read. */
  end(how: Exclude<Settlement, 'close'>): void {
    this.#waiter?.cancel();
    this.reads.settleAll(how);
  }

  #named(name: string | undefined): Queue[] {
    const { byName } = this.inspect();
    if (name === undefined) return [...byName.values()];
    const queue = byName.get(name);
    return queue ? [queue] : [];
  }

  /** An alias has nothing to read. */
  #queueToRead(name: string): Queue | undefined {
    if (this.#queues.aliases.has(name)) return undefined;
    this.#requireName(name);
    if (this.#hasUnwrittenSets) this.#queues.turn.commit();
    this.#hasUnwrittenSets = false;
    const queue = this.#queues.queue(name);
    queue.serveWaiters();
    return queue;
  }

  #fetch(get: Get, replies: ReadReplies): void {
    const queue = this.#queueToRead(get.name);
    if (queue && this.#read(queue, get, replies)) return;
    if (queue && get.waitMs > 0) this.#wait(queue, get.waitMs, () => this.#read(queue, get, replies), replies);
    else this.#miss(replies);
  }

  #read(queue: Queue, get: Get, replies: ReadReplies): boolean {
    const item = get.read === 'open' ? this.#open(queue, get) : get.read === 'peek' ? queue.peek() : queue.remove();
    if (!item) return false;
    this.#queues.counters.get_hits++;
    replies.hit(queue.name, item, get.read === 'open' && get.leaseMs > 0 ? item.lapses : 0);
    return true;
  }

  #open(queue: Queue, { leaseMs, asksProof = false }: Get): Item | undefined {
    const opened = queue.open();
    if (!opened) return undefined;
    this.reads.add(queue, opened, leaseMs > 0, asksProof);
    if (leaseMs > 0) this.#owner.startLease(leaseMs);
    return opened.item;
  }

  #miss(replies: ReadReplies): void {
    this.#queues.counters.get_misses++;
    replies.miss();
  }

  /** Waits until `attempt` succeeds, or answers with a miss. */
  #wait(queue: Queue, ms: number, attempt: () => boolean, replies: ReadReplies): void {
    const waiter = {
      cancel: () => {
        clearTimeout(timer);
        queue.waiters.delete(waiter);
        this.#waiter = undefined;
      },
      wake: () => {
        if (attempt()) waiter.cancel();
      },
      dismiss: () => {
        waiter.cancel();
        this.#miss(replies);
      },
    };
    const timer = setTimeout(waiter.dismiss, Math.min(ms, MAX_TIMER_MS));
    queue.waiters.add(waiter);
    this.#waiter = waiter;
  }

  #requireName(name: string): void {
    if (!this.#queues.byName.has(name) && !isQueueName(name)) throw new Refusal('malformed', 'illegal queue name');
  }

  #requireReadable(): void {
    if (this.context.status.blocksReads) throw new Refusal('unavailable', 'the server is not taking reads');
  }

  #requireWritable(): void {
    if (this.context.status.blocksWrites) throw new Refusal('unavailable', 'the server is not taking writes');
  }
}
