import type { Entry } from './entry.ts';
import { SortedList } from './sorted-list.ts';

/** One entry in one claim. It is its own receipt: each claim makes new ones, so a stale receipt holds nothing. */
export interface Hold {
  readonly number: number;
  /** Both are cleared when it ends. */
  entry: Entry | undefined;
  lease: Lease | undefined;
}

/** One deadline for all the holds of a claim, or of a renewal. */
export interface Lease {
  readonly owner: Leases;
  readonly number: number;
  readonly deadline: number;
  /** Every hold that it ever covered. */
  readonly holds: Hold[];
  /** How many of them it still covers. */
  remaining: number;
}

/** The held entries of one queue, and until when each is held. */
export class Leases {
  heldCount = 0;
  #lastNumber = 0;
  readonly #byDeadline = new SortedList<Lease>((a, b) => a.deadline - b.deadline || a.number - b.number);

  newLease(deadline: number): Lease {
    return { owner: this, number: ++this.#lastNumber, deadline, holds: [], remaining: 0 };
  }

  hold(entry: Entry, lease: Lease): Hold {
    const hold = { number: ++this.#lastNumber, entry, lease };
    this.#cover(hold, lease);
    return hold;
  }

  /** Moves a hold to a newer lease. What is not moved keeps its old deadline. False if it has ended. */
  renew(hold: Hold, lease: Lease): boolean {
    if (hold.lease?.owner !== this) return false;
    if (hold.lease !== lease) {
      this.#uncover(hold.lease);
      this.#cover(hold, lease);
    }
    return true;
  }

  /** Ends a hold and returns its entry, unless it has ended already. */
  end(hold: Hold): Entry | undefined {
    const { entry, lease } = hold;
    if (lease?.owner !== this) return undefined;
    this.#uncover(lease);
    hold.entry = hold.lease = undefined;
    return entry;
  }

  /** The holds whose lease has run out by that time; by default, all of them. */
  endingBy(time = Number.POSITIVE_INFINITY): (Hold & { entry: Entry })[] {
    const holds: Hold[] = [];
    for (const lease of this.#byDeadline.from()) {
      if (lease.deadline > time) break;
      for (const hold of lease.holds) if (hold.lease === lease) holds.push(hold);
    }
    return holds as (Hold & { entry: Entry })[];
  }

  #cover(hold: Hold, lease: Lease): void {
    hold.lease = lease;
    lease.holds.push(hold);
    this.heldCount++;
    if (lease.remaining++ === 0) this.#byDeadline.add(lease);
  }

  #uncover(lease: Lease): void {
    this.heldCount--;
    if (--lease.remaining === 0) this.#byDeadline.delete(lease);
  }
}
