import { randomUUID } from 'node:crypto';
import { putBack } from '../consumer/verdict.ts';
import type { Hand, Taken } from './hand.ts';

/** After this many claims in a row of messages already seen, someone else has taken the rest. */
const MOST_FRUITLESS_CLAIMS = 64;

/**
 * Goes once through the messages that a queue had at the start, with claims alone. Those that stay are put to the back,
 * so once the walk is complete they are in their old order.
 */
export class Walk {
  /** Whether any message has gone to the back, so that stopping now would leave the order changed. */
  hasRotated = false;
  readonly #hand: Hand;
  readonly #mark = randomUUID().slice(0, 8);
  readonly #count: number;
  #seen = 0;

  constructor(hand: Hand, count: number) {
    this.#hand = hand;
    this.#count = count;
  }

  /** The next messages, or none at the end. Settle or `keep` each before asking for more. */
  async next(max = Number.POSITIVE_INFINITY): Promise<Taken[]> {
    for (let claims = 0; this.#seen < this.#count && claims < MOST_FRUITLESS_CLAIMS; claims++) {
      await this.#hand.settled();
      const taken = await this.#hand.take(Math.min(max, this.#count - this.#seen));
      if (taken.length === 0) break;
      // Over several servers, one comes round again before the others have been seen.
      const fresh: Taken[] = [];
      for (const each of taken) {
        if (each.parcel.envelope.details.walk === this.#mark) this.keep(each);
        else fresh.push(each);
      }
      this.#seen += fresh.length;
      if (fresh.length > 0) return fresh;
    }
    await this.#hand.settled();
    return [];
  }

  keep({ hold, parcel }: Taken): void {
    this.hasRotated = true;
    putBack(hold, parcel, { walk: this.#mark }, {});
  }

  /** Restores the order, if it has changed, by keeping all the rest. */
  async finish(): Promise<void> {
    if (!this.hasRotated) return this.#hand.settled();
    for (let rest = await this.next(); rest.length > 0; rest = await this.next())
      for (const each of rest) this.keep(each);
  }
}
