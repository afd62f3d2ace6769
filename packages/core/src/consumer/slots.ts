import { Fifo } from '../fifo.ts';

/** A consumer holds what it will start in one to two of these. */
const HORIZON = 50;
const MOST_PREFETCHED = 4000;

/** The work that ended in one horizon. */
class Tally {
  messages = 0;
  runs = 0;
  busyMs = 0;
}

/** A consumer's concurrency, and how fast it has lately been getting through messages. */
export class Slots {
  free: number;
  readonly #concurrency: number;
  readonly #onFree: (now: number) => void;
  readonly #waiting = new Fifo<() => void>();
  #current = new Tally();
  #previous = new Tally();
  #currentEndsAt = 0;
  #lastEndedAt = 0;

  constructor(concurrency: number, onFree: (now: number) => void) {
    this.free = concurrency;
    this.#concurrency = concurrency;
    this.#onFree = onFree;
  }

  /** Takes a slot for `start` as soon as there is one, ahead of any new message. */
  request(start: () => void): void {
    if (this.free === 0) {
      this.#waiting.push(start);
      return;
    }
    this.free--;
    start();
  }

  give(now: number): void {
    const start = this.#waiting.shift();
    if (start) {
      start();
      return;
    }
    this.free++;
    this.#onFree(now);
  }

  /** Notes that one slot spent that time on that many messages. */
  record(startedAt: number, now: number, messages: number): void {
    if (now >= this.#currentEndsAt) this.#turn(now);
    this.#current.messages += messages;
    this.#current.runs++;
    this.#current.busyMs += now - startedAt;
    this.#lastEndedAt = now;
  }

  /** Leaves out the time spent idle waiting for a claim, or a distant store would make quick handlers look slow. */
  discountWait(askedAt: number, now: number): void {
    this.#currentEndsAt += Math.max(0, now - Math.max(askedAt, this.#lastEndedAt));
  }

  /** How many messages to hold beyond those running. None if handlers are slow, so that other consumers get them. */
  prefetch(now: number): number {
    if (now >= this.#currentEndsAt || now < this.#currentEndsAt - HORIZON) this.#turn(now);
    const messages = this.#current.messages + this.#previous.messages;
    const busyMs = this.#current.busyMs + this.#previous.busyMs;
    if (busyMs > HORIZON * (this.#current.runs + this.#previous.runs)) return 0;
    // The count alone would mistake a wave of handlers that end together for a fast pace.
    const capacity = busyMs > 0 ? Math.floor((this.#concurrency * HORIZON * messages) / busyMs) : messages;
    return Math.min(messages, capacity, MOST_PREFETCHED);
  }

  #turn(now: number): void {
    this.#previous = Math.abs(now - this.#currentEndsAt) < HORIZON ? this.#current : new Tally();
    this.#current = new Tally();
    this.#currentEndsAt = now + HORIZON;
  }
}
