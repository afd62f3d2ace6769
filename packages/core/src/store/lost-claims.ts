import type { Claim } from '../adapter/contract.ts';
import { ignore } from '../async.ts';
import { Alarm } from '../clock.ts';
import type { Holder } from './holder.ts';
import { isTransient } from './store.ts';

interface Errand {
  readonly claimId: string;
  readonly at: number;
}

/**
 * Gives back what a failed claim may have taken. Left alone, that would wait out a lease and count a lapse, and five such
 * would make dead letters of messages that no handler has seen.
 */
export class LostClaims {
  readonly #holder: Holder;
  readonly #alarm: Alarm;
  #latest: Errand | undefined;
  /** A claim that was held up on its way may reach the store after it was given back, so each is given back twice. */
  readonly #repeats: Errand[] = [];
  #closed = false;

  constructor(holder: Holder) {
    this.#holder = holder;
    this.#alarm = new Alarm(holder.store.clock, () => this.#repeat());
  }

  get isPending(): boolean {
    return this.#latest !== undefined;
  }

  add(claimId: string): void {
    const { store } = this.#holder;
    if (store.adapter.unclaim) this.#latest = { claimId, at: store.clock.now() };
    if (this.#closed) this.close();
  }

  /** For a claim that was answered after it had been given up. This needs no `unclaim`. */
  release({ records }: Claim): void {
    if (records.length === 0) return;
    const { store, queue } = this.#holder;
    const outcomes = records.map(({ receipt }) => ({ kind: 'release', receipt }) as const);
    store.call('release', (signal) => store.adapter.settle(queue, outcomes, signal)).catch(ignore);
  }

  /** Comes before the next claim, which keeps the order. It rejects, and stays pending, while trying again may help. */
  async giveBack(): Promise<void> {
    const { store, lease, hooks } = this.#holder;
    const { claimId, at } = this.#latest as Errand;
    try {
      await this.#unclaim(claimId);
    } catch (error) {
      if (isTransient(error) && store.clock.now() < at + lease) throw error;
      if (!isTransient(error) && !this.#closed) hooks.report(error);
    }
    this.#latest = undefined;
    this.#repeats.push({ claimId, at: store.clock.now() + (lease * 2) / 3 });
    this.#setAlarm();
  }

  /** No claim follows, so what is pending gets one try now. */
  close(): void {
    this.#closed = true;
    this.#alarm.clear();
    if (this.#latest) this.#unclaim(this.#latest.claimId).catch(ignore);
  }

  #repeat(): void {
    this.#unclaim((this.#repeats.shift() as Errand).claimId).catch(ignore);
    this.#setAlarm();
  }

  #setAlarm(): void {
    const [next] = this.#repeats;
    if (next && !this.#closed) this.#alarm.ringBy(next.at);
  }

  #unclaim(claimId: string): Promise<void> {
    const { store, queue } = this.#holder;
    return store.call('claim', async (signal) => store.adapter.unclaim?.(queue, claimId, signal));
  }
}
