import type { ClaimedRecord, ReceiptStatus } from '../adapter/contract.ts';
import type { Holder } from './holder.ts';

/** The holds of one claim, which share a lease. Times are by the local clock. */
export interface Grant {
  holds: Hold[];
  /** How many of them have not ended. */
  live: number;
  readonly claimedAt: number;
  /** Counted from when the claim or renewal was asked for, so it passes before the store's own deadline does. */
  deadline: number;
  renewAt: number;
}

/** Whoever is working on a held record. */
export interface Occupant {
  /** The hold is over: as the store answered an outcome, or `lost` if the lease went first. */
  holdEnded(status: ReceiptStatus): void;
}

/** One claimed record, from its claim until the store has its outcome. */
export class Hold {
  readonly record: ClaimedRecord;
  readonly holder: Holder;
  readonly grant: Grant;
  /** `settling`: its outcome is on the way, so a renewal that finds it gone is no loss. */
  state: 'held' | 'settling' | 'ended' = 'held';
  occupant: Occupant | undefined = undefined;
  /** Its lapses were found to be its own doing, so it must not run. */
  isPoison = false;

  constructor(record: ClaimedRecord, holder: Holder, grant: Grant) {
    this.record = record;
    this.holder = holder;
    this.grant = grant;
  }

  get size(): number {
    return this.record.body.length + this.record.envelope.length;
  }
}
