import { oncePerTick, retryPause } from '../async.ts';
import { Alarm } from '../clock.ts';
import type { Grant } from './hold.ts';
import type { Holder } from './holder.ts';
import { CALL_TIMEOUT } from './store.ts';

const SHORTEST_TIMEOUT = 1000;

/** Renews a holder's leases a third of the way through, in one call, and forfeits those that run out. */
export class Renewer {
  readonly #holder: Holder;
  readonly #alarm: Alarm;
  #waiters: (() => void)[] = [];
  #renewing = false;
  #failures = 0;
  #closed = false;

  constructor(holder: Holder) {
    this.#holder = holder;
    this.#alarm = new Alarm(holder.store.clock, () => this.#review());
  }

  get isFailing(): boolean {
    return this.#failures > 0;
  }

  watch(grant: Grant): void {
    if (!this.#closed) this.#alarm.ringBy(grant.renewAt);
  }

  /** Resolves once a renewal that began after this call has ended, however it went. */
  renewNow(grant: Grant): Promise<void> {
    if (this.#closed) return Promise.resolve();
    grant.renewAt = 0;
    this.#reviewSoon();
    return new Promise((resolve) => this.#waiters.push(resolve));
  }

  close(): void {
    this.#closed = true;
    this.#alarm.clear();
    for (const resolve of this.#waiters.splice(0)) resolve();
  }

  readonly #reviewSoon = oncePerTick(() => this.#review());

  #review(): void {
    if (this.#closed) return;
    const holder = this.#holder;
    const now = holder.store.clock.now();
    const lapsed = [...holder.grants].filter((grant) => holder.hasLapsed(grant, now));
    for (const grant of lapsed) {
      holder.grants.delete(grant);
      for (const hold of grant.holds) if (hold.state === 'held') holder.forfeit(hold);
    }
    if (lapsed.length > 0) holder.ended();

    const grants = [...holder.grants];
    if (!this.#renewing && (this.#waiters.length > 0 || grants.some((grant) => grant.renewAt <= now))) {
      // Those that are nearly due go along, so that many claims cost few calls.
      const due = grants.filter((grant) => grant.renewAt <= now + holder.lease / 6);
      void this.#renew(due, now);
    }
    for (const { renewAt, deadline } of grants) {
      if (!this.#renewing) this.#alarm.ringBy(renewAt);
      if (deadline > now) this.#alarm.ringBy(deadline);
    }
  }

  async #renew(grants: readonly Grant[], askedAt: number): Promise<void> {
    const holder = this.#holder;
    const { store, queue, lease } = holder;
    const waiters = this.#waiters.splice(0);
    this.#renewing = true;
    for (const grant of grants) {
      grant.holds = grant.holds.filter((hold) => hold.state !== 'ended');
      grant.renewAt = askedAt + lease / 3;
    }
    const holds = grants.flatMap((grant) => grant.holds);
    const receipts = holds.map((hold) => hold.record.receipt);
    const timeout = Math.ceil(Math.min(Math.max(lease / 3, SHORTEST_TIMEOUT), CALL_TIMEOUT));
    const unsure = new Set<Grant>();
    try {
      const renew = async (signal: AbortSignal) =>
        receipts.length > 0 ? store.adapter.renew(queue, receipts, lease, signal) : undefined;
      const statuses = await store.call('renew', renew, timeout);
      holds.forEach((hold, index) => {
        if (hold.state !== 'held') return;
        if (statuses?.[index] === 'lost') holder.end(hold, 'lost');
        if (statuses?.[index] === 'unknown') unsure.add(hold.grant);
      });
    } catch (error) {
      for (const grant of grants) unsure.add(grant);
      if (!this.#closed) holder.hooks.report(error);
    }
    this.#failures = unsure.size > 0 ? this.#failures + 1 : 0;
    const retryAt = store.clock.now() + Math.min(retryPause(this.#failures), lease / 10);
    for (const grant of grants) {
      if (unsure.has(grant)) grant.renewAt = retryAt;
      else grant.deadline = askedAt + lease;
    }
    this.#renewing = false;
    holder.ended();
    this.#review();
    for (const resolve of waiters) resolve();
  }
}
