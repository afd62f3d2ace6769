import type { NewRecord, ReceiptStatus } from '../adapter/contract.ts';
import { retryPause } from '../async.ts';
import { sleep } from '../clock.ts';
import { StoreError } from '../errors.ts';
import type { ItemResult } from '../message/outgoing.ts';
import { openRecord, type Parcel } from '../message/parcel.ts';
import type { Hold } from '../store/hold.ts';
import { Holder } from '../store/holder.ts';
import { isTransient, PATIENCE } from '../store/store.ts';
import type { Place } from './place.ts';

/** Short, so that a command which was killed soon gives its messages back. */
export const HAND_LEASE = 5000;
const MOST_AT_ONCE = 1000;
const MOST_BYTES = 4 * 1024 * 1024;

/** A message that a management operation holds. */
export interface Taken {
  readonly hold: Hold;
  readonly parcel: Parcel;
}

/** Holds a queue's messages for a management operation, one handful at a time. */
export class Hand {
  readonly holder: Holder;
  readonly #place: Place;
  #unconfirmed = 0;
  readonly #occupant = {
    holdEnded: (status: ReceiptStatus) => {
      if (status !== 'done') this.#unconfirmed++;
    },
  };

  constructor(place: Place) {
    this.#place = place;
    this.holder = new Holder(place.store, place.name, HAND_LEASE, { report: place.runtime.events.report });
    place.store.closed.addEventListener('abort', this.#drop);
  }

  /** Runs `work` with a hand, and closes it. */
  static use<Result>(place: Place, work: (hand: Hand) => Promise<Result>): Promise<Result> {
    const hand = new Hand(place);
    return work(hand).finally(() => hand.close());
  }

  /** Releases whatever is still held. */
  async close(): Promise<void> {
    const { holder } = this;
    for (const hold of holder.holds()) if (hold.state === 'held') holder.release(hold);
    await holder.emptied();
    this.#place.store.closed.removeEventListener('abort', this.#drop);
    this.#drop();
  }

  readonly #drop = (): void => this.holder.close();

  /** Claims up to `max`, through an outage. */
  async take(max: number, includeDelayed = false): Promise<Taken[]> {
    const { store } = this.#place;
    const deadline = store.clock.now() + PATIENCE;
    for (let failures = 1; ; failures++) {
      try {
        const limits = { max: Math.min(max, MOST_AT_ONCE), maxBytes: MOST_BYTES, includeDelayed };
        const { holds } = await this.holder.claim(limits);
        for (const hold of holds) hold.occupant = this.#occupant;
        return holds.map((hold) => ({ hold, parcel: openRecord(hold.record, store) }));
      } catch (error) {
        if (!isTransient(error) || store.clock.now() >= deadline) throw error;
        await sleep(store.clock, retryPause(failures), store.closed);
      }
    }
  }

  /** Stores a copy of each in `target`. It removes nothing: a message may go only once its copy is confirmed. */
  async copy(taken: readonly Taken[], target: Place, toRecord: (parcel: Parcel) => NewRecord): Promise<ItemResult[]> {
    const records = taken.map(({ parcel }) => toRecord(parcel));
    for (const record of records) target.store.checkSupport(record);
    const held = await Promise.all(taken.map(({ hold }) => this.holder.confirm(hold)));
    if (held.includes(false)) throw this.#interrupted();
    return Promise.all(records.map((record) => target.runtime.outbox.copy(target.name, record)));
  }

  /** Resolves once the store has confirmed the outcome of all that was taken. */
  async settled(): Promise<void> {
    await this.holder.emptied();
    if (this.#unconfirmed > 0) throw this.#interrupted();
  }

  #interrupted(): Error {
    return new StoreError(
      `The hold on messages of "${this.#place.name}" was interrupted. None is lost: run this again`,
    );
  }
}
