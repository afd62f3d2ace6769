import { setImmediate as endOfTurn } from 'node:timers/promises';
import type { ReceiptStatus } from '@ackord/core';
import type { Hold } from './hold.ts';

/** The core sends its acks, and asks for more, within this many turns of the event loop of each other. */
const TURNS = 2;
/** Nothing renews a hold whose ack is waiting, so a slow read is not waited for longer than this. */
const LONGEST_WAIT_MS = 50;

/** A close that has not been sent. */
export interface Ack {
  readonly hold: Hold;
  readonly resolve: (status: ReceiptStatus) => void;
}

/**
 * Lets the acks of one queue share requests with its opens, as `/close/open`, which halves the round trips. An ack waits
 * for an open that the core has asked for. No item is ever opened for the sake of an ack, so none is held unasked.
 */
export class Acks {
  readonly #waiting: Ack[] = [];
  #reads = 0;
  #isFlushing = false;
  #impatience: NodeJS.Timeout | undefined;

  get count(): number {
    return this.#waiting.length;
  }

  /** Call `beginSettling` first. */
  add(hold: Hold): Promise<ReceiptStatus> {
    return new Promise((resolve) => {
      this.#waiting.push({ hold, resolve });
      if (!this.#isFlushing) void this.#flushSoon();
    });
  }

  /** Up to `max`, whose connections pass to the next holds. */
  take(max: number): Ack[] {
    if (max >= this.count) this.#endWait();
    return this.#waiting.splice(0, max).filter((ack) => {
      const { server, connection } = ack.hold;
      const isReusable = server.isReusable(connection);
      if (isReusable) server.holds.delete(ack.hold);
      else closeAlone(ack);
      return isReusable;
    });
  }

  /** Runs a read. Acks that come meanwhile are kept for the next, which a busy consumer starts as this one ends. */
  async during<Result>(read: () => Promise<Result>, expectsAcks: boolean): Promise<Result> {
    this.#reads++;
    try {
      for (let turn = 0; expectsAcks && turn < TURNS && this.count === 0; turn++) await endOfTurn();
      return await read();
    } finally {
      this.#reads--;
      if (this.count > 0 && !this.#isFlushing) void this.#flushSoon();
    }
  }

  async #flushSoon(): Promise<void> {
    this.#isFlushing = true;
    for (let turn = 0; turn < TURNS; turn++) await endOfTurn();
    this.#isFlushing = false;
    if (this.#reads === 0) this.#flush();
    else if (this.count > 0) this.#impatience ??= setTimeout(() => this.#flush(), LONGEST_WAIT_MS).unref();
  }

  #flush(): void {
    this.#endWait();
    for (const ack of this.#waiting.splice(0)) closeAlone(ack);
  }

  #endWait(): void {
    clearTimeout(this.#impatience);
    this.#impatience = undefined;
  }
}

function closeAlone({ hold, resolve }: Ack): void {
  void hold.finish('close').then(resolve);
}
