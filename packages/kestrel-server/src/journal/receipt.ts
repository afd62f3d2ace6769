/**
 * - `refused`: the queue's limits turned the item away.
 * - `failed`: the journal could not be written, and the item is not in the queue.
 * - `unknown`: the item is in the queue, but fsync failed.
 */
export type Fate = 'stored' | 'refused' | 'failed' | 'unknown';

const WORST_FIRST: readonly Fate[] = ['unknown', 'failed', 'refused'];

/** The fate of all the sets that share one journal write. It stands in for a promise per request. */
export class Receipt {
  static readonly stored = new Receipt('stored');
  static readonly refused = new Receipt('refused');

  fate: Fate | undefined;
  readonly #watchers: (() => void)[] = [];

  constructor(fate?: Fate) {
    this.fate = fate;
  }

  /** Settles after all of the receipts, with the worst of their fates. */
  static all(receipts: Receipt[]): Receipt {
    const combined = new Receipt();
    let next = 0;
    const check = (): void => {
      while (receipts[next]?.fate) next++;
      const pending = receipts[next];
      if (pending) pending.watch(check);
      else combined.settle(WORST_FIRST.find((fate) => receipts.some((each) => each.fate === fate)) ?? 'stored');
    };
    check();
    return combined;
  }

  /** Only for a receipt that has no fate yet. */
  watch(watcher: () => void): void {
    this.#watchers.push(watcher);
  }

  settle(fate: Fate): void {
    this.fate = fate;
    for (const watcher of this.#watchers.splice(0)) watcher();
  }
}
