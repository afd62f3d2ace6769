import { setImmediate } from 'node:timers';
import type { Outcome, ReceiptStatuses } from '../adapter/contract.ts';
import { retryPause } from '../async.ts';
import { Alarm } from '../clock.ts';
import { StoreError } from '../errors.ts';
import type { Hold } from './hold.ts';
import type { Holder } from './holder.ts';
import { LAST_CALL, PATIENCE } from './store.ts';

const BATCH_OUTCOMES = 5000;
const BATCH_BYTES = 8 * 1024 * 1024;

/** An outcome that the store has not confirmed, and may or may not have. */
interface Unconfirmed {
  readonly outcome: Outcome;
  readonly since: number;
}

/** Stores a holder's outcomes: one batch in flight, the rest with the next, and the unconfirmed again after a pause. */
export class Settler {
  readonly #holder: Holder;
  readonly #retryAlarm: Alarm;
  readonly #unconfirmed = new Map<Hold, Unconfirmed>();
  #holds: Hold[] = [];
  #outcomes: Outcome[] = [];
  /** Unconfirmed holds that are sitting out their pause, so that they hold up no others. */
  #resting: Hold[] = [];
  #failures = 0;
  #busy = false;
  #closed = false;

  constructor(holder: Holder) {
    this.#holder = holder;
    this.#retryAlarm = new Alarm(holder.store.clock, () => {
      for (const hold of this.#resting.splice(0)) this.add(hold, (this.#unconfirmed.get(hold) as Unconfirmed).outcome);
    });
  }

  add(hold: Hold, outcome: Outcome): void {
    if (hold.state === 'ended') return;
    hold.state = 'settling';
    this.#holds.push(hold);
    this.#outcomes.push(outcome);
    if (this.#busy) return;
    this.#busy = true;
    setImmediate(this.#flush);
  }

  close(): void {
    this.#closed = true;
    this.#retryAlarm.clear();
    for (const hold of [...this.#resting, ...this.#holds]) this.#holder.end(hold, 'unknown');
  }

  readonly #flush = async (): Promise<void> => {
    const holder = this.#holder;
    const { store, queue } = holder;
    while (this.#holds.length > 0 && !this.#closed) {
      const count = this.#nextBatchLength();
      const holds = this.#holds.splice(0, count);
      const outcomes = this.#outcomes.splice(0, count);
      const askedAt = store.clock.now();
      let statuses: ReceiptStatuses;
      try {
        const timeout = this.#unconfirmed.size > 0 ? LAST_CALL : undefined;
        statuses = await store.call('settle', (signal) => store.adapter.settle(queue, outcomes, signal), timeout);
      } catch (error) {
        statuses = holds.map(() => 'unknown');
        if (!this.#closed) holder.hooks.report(error);
      }
      for (let index = 0; index < count; index++) {
        const hold = holds[index] as Hold;
        const status = statuses?.[index] ?? 'done';
        if (status === 'unknown') this.#retry(hold, outcomes[index] as Outcome, askedAt);
        // A repeat finds the receipt gone if an earlier try did get through.
        else if (this.#unconfirmed.size > 0 && this.#unconfirmed.delete(hold) && status === 'lost') {
          holder.end(hold, 'unknown');
        } else holder.end(hold, status);
      }
      if (this.#unconfirmed.size === 0) this.#failures = 0;
      if (this.#resting.length > 0) this.#retryAlarm.ringBy(store.clock.now() + retryPause(++this.#failures));
      holder.ended();
    }
    this.#busy = false;
  };

  #nextBatchLength(): number {
    const most = Math.min(this.#outcomes.length, BATCH_OUTCOMES);
    let count = 0;
    for (let bytes = 0; count < most && bytes < BATCH_BYTES; count++) {
      const outcome = this.#outcomes[count] as Outcome;
      if (outcome.kind === 'putBack') bytes += outcome.record.envelope.length + outcome.record.body.length;
    }
    return count;
  }

  #retry(hold: Hold, outcome: Outcome, askedAt: number): void {
    const holder = this.#holder;
    const since = this.#unconfirmed.get(hold)?.since ?? askedAt;
    if (!this.#closed && holder.store.clock.now() - since < PATIENCE) {
      this.#unconfirmed.set(hold, { outcome, since });
      this.#resting.push(hold);
      return;
    }
    this.#unconfirmed.delete(hold);
    holder.end(hold, 'unknown');
    if (this.#closed || outcome.kind === 'release') return;
    holder.hooks.report(new StoreError(`An outcome in "${holder.queue}" could not be stored, so it may run again`));
    // A store whose holds never lapse would keep it from everyone for as long as the connection lasts.
    this.#holds.push(hold);
    this.#outcomes.push({ kind: 'release', receipt: outcome.receipt });
    this.#unconfirmed.set(hold, { outcome, since });
  }
}
