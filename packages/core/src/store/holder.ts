import { randomUUID } from 'node:crypto';
import type { Claim, ClaimRequest, ReceiptStatus, StoredRecord, Timing } from '../adapter/contract.ts';
import { Watchpoint } from '../async.ts';
import { type Grant, Hold } from './hold.ts';
import { LostClaims } from './lost-claims.ts';
import { Renewer } from './renewer.ts';
import { Settler } from './settler.ts';
import type { Store } from './store.ts';

/** How a holder talks to its owner. */
export interface HolderHooks {
  report(error: unknown): void;
  /** Some holds have ended. */
  onEnded?(): void;
}

/** Holds records of one queue: claims them, keeps their leases alive, and stores their outcomes in batches. */
export class Holder {
  readonly store: Store;
  readonly queue: string;
  readonly lease: number;
  readonly grants = new Set<Grant>();
  readonly hooks: HolderHooks;
  /** The holds that have not ended. */
  count = 0;
  bytes = 0;
  readonly #renewer: Renewer;
  readonly #settler: Settler;
  readonly #lostClaims: LostClaims;
  readonly #ends = new Watchpoint();

  constructor(store: Store, queue: string, lease: number, hooks: HolderHooks) {
    this.store = store;
    this.queue = queue;
    this.lease = lease;
    this.hooks = hooks;
    this.#renewer = new Renewer(this);
    this.#settler = new Settler(this);
    this.#lostClaims = new LostClaims(this);
  }

  /** `nextDueIn` is how long until a delayed record falls due. */
  async claim(
    limits: Omit<ClaimRequest, 'claimId' | 'lease'>,
  ): Promise<{ holds: readonly Hold[]; nextDueIn: number | undefined; isDrained: boolean }> {
    const { store, lease } = this;
    if (this.#lostClaims.isPending) await this.#lostClaims.giveBack();
    const claimId = randomUUID();
    const askedAt = store.clock.now();
    let claim: Claim;
    try {
      claim = await store.call('claim', async (signal) => {
        const answer = await store.adapter.claim(this.queue, { ...limits, claimId, lease }, signal);
        if (signal.aborted) this.#lostClaims.release(answer);
        return answer;
      });
    } catch (error) {
      this.#lostClaims.add(claimId);
      throw error;
    }
    const { records, now, nextDueAt, isDrained = false } = claim;
    store.observeTime(now, askedAt);
    const grant: Grant = {
      holds: [],
      live: records.length,
      claimedAt: store.clock.now(),
      deadline: askedAt + lease,
      renewAt: askedAt + lease / 3,
    };
    for (const record of records) {
      const hold = new Hold(record, this, grant);
      grant.holds.push(hold);
      this.bytes += hold.size;
    }
    if (records.length > 0) {
      this.count += records.length;
      this.grants.add(grant);
      this.#renewer.watch(grant);
    }
    const nextDueIn = nextDueAt === undefined ? undefined : nextDueAt - now;
    return { holds: grant.holds, nextDueIn, isDrained: isDrained || records.length === 0 };
  }

  remove(hold: Hold): void {
    this.#settler.add(hold, { kind: 'remove', receipt: hold.record.receipt });
  }

  release(hold: Hold): void {
    this.#settler.add(hold, { kind: 'release', receipt: hold.record.receipt });
  }

  putBack(hold: Hold, record: StoredRecord & Timing): void {
    this.#settler.add(hold, { kind: 'putBack', receipt: hold.record.receipt, record });
  }

  /** Whether the lease may have run out by `now`. Without `lapses`, time alone ends none. */
  hasLapsed(grant: Grant, now: number): boolean {
    return now >= grant.deadline && (this.store.adapter.capabilities.lapses === true || this.#renewer.isFailing);
  }

  /** Whether another may have the record by `now`, so that it must not start. */
  isForfeit(hold: Hold, now: number): boolean {
    return this.hasLapsed(hold.grant, now) || this.store.adapter.isLost?.(hold.record.receipt) === true;
  }

  /** Renews now, and says whether the record is still held. */
  async confirm(hold: Hold): Promise<boolean> {
    if (hold.state === 'held') await this.#renewer.renewNow(hold.grant);
    return hold.state === 'held';
  }

  /** Gives up a hold whose lease could not be kept. */
  forfeit(hold: Hold): void {
    const { occupant } = hold;
    hold.occupant = undefined;
    // A record that was being worked on is left to lapse, as that is how one that stalls its process is found out.
    if (occupant && this.store.adapter.capabilities.lapses) this.end(hold, 'lost');
    else this.release(hold);
    occupant?.holdEnded('lost');
  }

  /** Call `ended` after a run of these. */
  end(hold: Hold, status: ReceiptStatus): void {
    if (hold.state === 'ended') return;
    hold.state = 'ended';
    this.count--;
    this.bytes -= hold.size;
    if (--hold.grant.live === 0) {
      this.grants.delete(hold.grant);
      // Garbage in V8's old generation may still point to the grant, and would get all its records promoted.
      hold.grant.holds = [];
    }
    hold.occupant?.holdEnded(status);
    hold.occupant = undefined;
  }

  ended(): void {
    this.#ends.check();
    this.hooks.onEnded?.();
  }

  *holds(): Generator<Hold> {
    for (const grant of this.grants) for (const hold of grant.holds) if (hold.state !== 'ended') yield hold;
  }

  /** Resolves once nothing is held. */
  emptied(): Promise<void> {
    return this.#ends.until(() => this.count === 0);
  }

  /** Stops renewing and settling. What is still held returns to the queue when its lease runs out. */
  close(): void {
    this.#renewer.close();
    this.#settler.close();
    this.#lostClaims.close();
    for (const hold of this.holds()) this.end(hold, 'unknown');
    this.ended();
  }
}
