import type { Entry } from './entry.ts';
import { SortedList } from './sorted-list.ts';

/** Names one entry in one claim. No number is used twice, so a stale receipt finds nothing. */
export type Receipt = number;

/** One deadline for all the entries of a claim, or of a renewal. */
export interface Lease {
  readonly number: number;
  readonly deadline: number;
  /** Every receipt that it ever covered. */
  readonly receipts: Receipt[];
  /** How many of them it still covers. */
  remaining: number;
}

let lastReceipt = 0;
let lastLease = 0;

export function newLease(deadline: number): Lease {
  return { number: ++lastLease, deadline, receipts: [], remaining: 0 };
}

/** The held entries of one queue, and until when each is held. */
export class Leases {
  readonly #held = new Map<Receipt, Entry>();
  readonly #byDeadline = new SortedList<Lease>((a, b) => a.deadline - b.deadline || a.number - b.number);

  /** In the order of their receipts. */
  get held(): ReadonlyMap<Receipt, Entry> {
    return this.#held;
  }

  hold(entry: Entry, lease: Lease): Receipt {
    const receipt = ++lastReceipt;
    this.#held.set(receipt, entry);
    this.#cover(entry, receipt, lease);
    return receipt;
  }

  /** Moves a hold to a newer lease. What is not moved keeps its old deadline. False if the receipt is lost. */
  renew(receipt: Receipt, lease: Lease): boolean {
    const entry = this.#held.get(receipt);
    if (entry && entry.lease !== lease) {
      this.#uncover(entry);
      this.#cover(entry, receipt, lease);
    }
    return entry !== undefined;
  }

  /** Ends a hold and returns its entry, unless the receipt is lost. */
  end(receipt: Receipt): Entry | undefined {
    const entry = this.#held.get(receipt);
    if (!entry) return undefined;
    this.#held.delete(receipt);
    this.#uncover(entry);
    return entry;
  }

  /** The holds whose lease has run out. */
  overdue(now: number): Receipt[] {
    const overdue: Receipt[] = [];
    for (const lease of this.#byDeadline.from()) {
      if (lease.deadline > now) break;
      for (const receipt of lease.receipts) if (this.#held.get(receipt)?.lease === lease) overdue.push(receipt);
    }
    return overdue;
  }

  #cover(entry: Entry, receipt: Receipt, lease: Lease): void {
    entry.lease = lease;
    lease.receipts.push(receipt);
    if (lease.remaining++ === 0) this.#byDeadline.add(lease);
  }

  #uncover(entry: Entry): void {
    const lease = entry.lease as Lease;
    entry.lease = undefined;
    if (--lease.remaining === 0) this.#byDeadline.delete(lease);
  }
}
