import type {
  Claim,
  ClaimedRecord,
  ClaimRequest,
  NewRecord,
  Outcome,
  ReceiptStatus,
  ReceiptStatuses,
  RecordResult,
  SendResults,
  StoredRecord,
  Timing,
} from '@ackord/core';
import { Backlog } from './backlog.ts';
import { dueTime, type Entry, isTimed, newEntry, reportedDueAt, sizeOf } from './entry.ts';
import { Groups } from './groups.ts';
import { IdIndex } from './id-index.ts';
import { type Hold, Leases } from './leases.ts';

const STORED: RecordResult = { status: 'stored' };
/** How many delayed entries a claim that already has some will pass over, so that a long group costs it little. */
const MOST_PASSED_OVER = 32;

/**
 * One queue, and every change to its entries. It has no timers: each change begins by letting in what has fallen due,
 * and a lease that has run out is noticed by the next call that needs its entries.
 */
export class Queue {
  readonly backlog = new Backlog();
  readonly leases = new Leases();
  readonly #groups = new Groups();
  readonly #waitingByKey = new Map<string, Entry>();
  readonly #heldByKey = new Map<string, Entry>();
  /** Built by the first search, so that a queue which is never searched does not pay for it. */
  #byId: IdIndex | undefined;

  get size(): number {
    return this.backlog.ready.size + this.backlog.delayed.size + this.leases.heldCount;
  }

  send(records: readonly NewRecord[], now: number): SendResults {
    this.#promoteDue(now);
    const results = records.map((record) => this.#mergeDuplicate(record, now) ?? this.#store(record, now));
    this.backlog.news++;
    return results.every((result) => result === STORED) ? undefined : results;
  }

  claim({ max, maxBytes, lease: duration, includeDelayed }: ClaimRequest, now: number): Claim<Hold> {
    this.catchUp(now);
    const { claimable, delayed } = this.backlog;
    const lease = this.leases.newLease(now + duration);
    const records: ClaimedRecord<Hold>[] = [];
    let previous: Entry | undefined;
    for (let bytes = 0; records.length < max && (records.length === 0 || bytes < maxBytes); ) {
      let entry = claimable.first();
      if (!entry && includeDelayed) entry = previous = this.#nextDelayed(previous, records.length > 0);
      if (!entry) break;
      this.#withdraw(entry);
      entry.state = 'active';
      if (entry.key !== undefined) this.#heldByKey.set(entry.key, entry);
      const { id, envelope, body, lapses } = entry;
      records.push({
        id,
        envelope,
        body,
        receipt: this.leases.hold(entry, lease),
        dueAt: reportedDueAt(entry),
        lapses,
      });
      bytes += sizeOf(entry);
    }
    return { records, now, nextDueAt: delayed.first()?.dueAt, isDrained: !includeDelayed && !claimable.first() };
  }

  settle(outcomes: readonly Outcome<Hold>[], now: number): ReceiptStatuses {
    this.#promoteDue(now);
    return statusesOf(outcomes, (outcome) => {
      const entry = this.leases.end(outcome.receipt);
      if (!entry) return false;
      if (outcome.kind === 'remove') this.#remove(entry);
      else if (outcome.kind === 'release') this.#release(entry, now);
      else this.#putBack(entry, outcome.record, now);
      return true;
    });
  }

  renew(receipts: readonly Hold[], duration: number, now: number): ReceiptStatuses {
    const lease = this.leases.newLease(now + duration);
    return statusesOf(receipts, (receipt) => this.leases.renew(receipt, lease));
  }

  purge(now: number): number {
    this.catchUp(now);
    const entries = [...this.backlog.ready.from(), ...this.backlog.delayed.from()];
    for (const entry of entries) this.cancel(entry);
    return entries.length;
  }

  /** Takes back the entries of leases that ran out, and lets in those that have fallen due. */
  catchUp(now: number): void {
    for (const hold of this.leases.endingBy(now)) {
      const entry = this.leases.end(hold) as Entry;
      entry.lapses++;
      this.#release(entry, now);
    }
    this.#promoteDue(now);
  }

  find(target: { readonly id: string } | { readonly key: string }): Entry | undefined {
    if ('key' in target) return this.#waitingByKey.get(target.key);
    if (!this.#byId) {
      this.#byId = new IdIndex();
      const held = this.leases.endingBy().map(({ entry }) => entry);
      const lists = [this.backlog.ready.from(), this.backlog.delayed.from(), held];
      for (const entries of lists) for (const entry of entries) this.#byId.add(entry);
    }
    return this.#byId.find(target.id);
  }

  /** Deletes an entry that is not held. */
  cancel(entry: Entry): void {
    this.#withdraw(entry);
    this.#forget(entry);
  }

  /** Gives a new time to an entry that is not held. */
  reschedule(entry: Entry, dueAt: number, now: number): void {
    this.#withdraw(entry);
    entry.dueAt = dueAt;
    entry.timed = true;
    this.#enqueue(entry, now);
  }

  #store(record: NewRecord, now: number): RecordResult {
    const entry = newEntry(record, now);
    this.#byId?.add(entry);
    if (record.holdsPlace) this.#groups.join(entry);
    this.#enqueue(entry, now);
    return STORED;
  }

  /** Applies a record to the entry that has its unique key. No result means that it needs an entry of its own. */
  #mergeDuplicate(record: NewRecord, now: number): RecordResult | undefined {
    if (!record.unique) return undefined;
    const waiting = this.#waitingByKey.get(record.unique.key);
    if (record.unique.onDuplicate === 'keep') {
      const survivor = waiting ?? this.#heldByKey.get(record.unique.key);
      return survivor && { status: 'existing', id: survivor.id };
    }
    if (!waiting) return undefined;
    const priority = record.priority ?? 0;
    const keepsPlace = waiting.state === 'ready' && dueTime(record, now) <= now && waiting.priority === priority;
    if (!keepsPlace) this.#withdraw(waiting);
    rewrite(waiting, record, now);
    waiting.priority = priority;
    waiting.timed = isTimed(record);
    if (!keepsPlace) this.#enqueue(waiting, now);
    return { status: 'replaced', id: waiting.id };
  }

  #remove(entry: Entry): void {
    const waiting = this.#freeKey(entry);
    if (waiting) this.#admitIfFree(waiting);
    this.#forget(entry);
  }

  #release(entry: Entry, now: number): void {
    if (this.#givesWay(entry, now)) return;
    if (entry.key !== undefined) this.#waitingByKey.set(entry.key, entry);
    this.backlog.restore(entry);
  }

  #putBack(entry: Entry, record: StoredRecord & Timing, now: number): void {
    this.#byId?.delete(entry);
    entry.id = record.id;
    this.#byId?.add(entry);
    rewrite(entry, record, now);
    entry.timed = true;
    if (this.#givesWay(entry, now)) return;
    this.#groups.join(entry);
    this.#enqueue(entry, now);
  }

  /** A returning entry gives way to a newer one of its key, which is then due at the earlier of their times. */
  #givesWay(entry: Entry, now: number): boolean {
    const newer = this.#freeKey(entry);
    if (!newer) return false;
    this.#forget(entry);
    if (newer.state === 'delayed') {
      this.reschedule(newer, Math.min(entry.dueAt, newer.dueAt), now);
    } else {
      newer.timed ||= entry.dueAt < newer.dueAt;
      newer.dueAt = Math.min(entry.dueAt, newer.dueAt);
      this.#admitIfFree(newer);
    }
    return true;
  }

  /** Notes that an entry is no longer held, and returns the one that waited for its key. */
  #freeKey({ key }: Entry): Entry | undefined {
    if (key === undefined) return undefined;
    this.#heldByKey.delete(key);
    return this.#waitingByKey.get(key);
  }

  #enqueue(entry: Entry, now: number): void {
    if (entry.key !== undefined) this.#waitingByKey.set(entry.key, entry);
    if (entry.dueAt > now) this.backlog.add(entry, 'delayed');
    else this.#makeReady(entry);
  }

  #withdraw(entry: Entry): void {
    if (entry.key !== undefined) this.#waitingByKey.delete(entry.key);
    this.backlog.remove(entry);
  }

  #forget(entry: Entry): void {
    this.#byId?.delete(entry);
    const next = this.#groups.leave(entry);
    if (next) this.#admitIfFree(next);
  }

  #promoteDue(now: number): void {
    const { delayed } = this.backlog;
    for (let entry = delayed.first(); entry && entry.dueAt <= now; entry = delayed.first()) {
      this.backlog.remove(entry);
      this.#makeReady(entry);
    }
  }

  #makeReady(entry: Entry): void {
    this.backlog.add(entry, 'ready');
    this.#groups.join(entry);
    this.#admitIfFree(entry);
  }

  #admitIfFree(entry: Entry): void {
    if (entry.state === 'ready' && !this.#isBlocked(entry)) this.backlog.admit(entry);
  }

  #isBlocked(entry: Entry): boolean {
    return entry.key === undefined ? this.#groups.blocks(entry) : this.#heldByKey.has(entry.key);
  }

  #nextDelayed(previous: Entry | undefined, mayGiveUp: boolean): Entry | undefined {
    let passedOver = 0;
    for (const entry of this.backlog.delayed.from(previous)) {
      if (!this.#isBlocked(entry)) return entry;
      if (mayGiveUp && ++passedOver === MOST_PASSED_OVER) break;
    }
    return undefined;
  }
}

function rewrite(entry: Entry, record: StoredRecord & Timing, now: number): void {
  entry.envelope = record.envelope;
  entry.body = record.body;
  entry.dueAt = dueTime(record, now);
  entry.lapses = 0;
}

function statusesOf<Item>(items: readonly Item[], isDone: (item: Item) => boolean): ReceiptStatuses {
  const statuses = items.map((item): ReceiptStatus => (isDone(item) ? 'done' : 'lost'));
  return statuses.includes('lost') ? statuses : undefined;
}
