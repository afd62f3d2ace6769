import type { MessageState, StoredRecord } from '@ackord/core';
import type { Guarantees } from '../subject.ts';
import type { Draft, Ending, LeaseLength, When } from './steps.ts';

/** The model's time goes up by 1 with each call, and jumps at `elapse`. Only its order matters. */
const WAIT: Record<When, number> = { now: 0, past: 0, soon: 1e3, later: 2e3, distant: 1e9, distantAt: 1e9 };
const ELAPSE = 1e4;
/** The end of a span that stays open until the next claim. */
const BY_NEXT_CLAIM = 1e15;

export interface Entry {
  record: StoredRecord;
  priority: number;
  readonly group: string | undefined;
  readonly key: string | undefined;
  due: number;
  /** How its time was last given, unless that has since been merged with another's. */
  when: When | undefined;
  lapses: number;
  /** It took its place at some moment of this span. Where two spans overlap, the contract allows either order. */
  joined: [from: number, to: number];
  /** Its place in its group, once it has joined. */
  rank: number | undefined;
  /** Orders it among the other plain entries that `elapse` made due. */
  fellDue: number | undefined;
  hold: { readonly receipt: number; deadline: number } | undefined;
}

/**
 * The contract as plainly as it can be put: one array, searched whole for every question. It shares no code with any
 * adapter.
 */
export class Model {
  entries: Entry[] = [];
  now = 0;
  /** Orders events within one call too. */
  moment = 0;
  readonly guarantees: Guarantees;

  constructor(guarantees: Guarantees) {
    this.guarantees = guarantees;
  }

  copy(): Model {
    const entries = this.entries.map((entry) => ({ ...entry, hold: entry.hold && { ...entry.hold } }));
    return Object.assign(new Model(this.guarantees), this, { entries });
  }

  /**
   * The contract does not say which call takes back a lease that ran out. That shows only for an entry with a unique key,
   * so there is one version of the model for each choice of those.
   */
  possibilities(): Model[] {
    const undecided = this.entries.filter((entry) => entry.key !== undefined && this.isOverdue(entry));
    const versions: Model[] = [this];
    for (const { record } of undecided) {
      for (const version of versions.map((other) => other.copy())) {
        version.takeBack(version.withId(record.id) as Entry);
        versions.push(version);
      }
    }
    return versions;
  }

  tick(): void {
    this.now++;
    this.moment++;
  }

  elapse(): void {
    const before = this.now;
    this.now += ELAPSE;
    const fallen = this.entries.filter(({ due }) => due > before && due <= this.now).sort((a, b) => a.due - b.due);
    for (const entry of fallen) {
      entry.rank ??= ++this.moment;
      if (this.guarantees.dueOrder && entry.group === undefined && entry.key === undefined) entry.fellDue = entry.due;
    }
    for (const entry of fallen) entry.joined = [this.moment, BY_NEXT_CLAIM];
  }

  stateOf(entry: Entry): MessageState {
    if (entry.hold && !this.isOverdue(entry)) return 'active';
    return entry.due > this.now ? 'delayed' : 'ready';
  }

  inState(...states: MessageState[]): Entry[] {
    return this.entries.filter((entry) => states.includes(this.stateOf(entry)));
  }

  isOverdue({ hold }: Entry): boolean {
    return hold !== undefined && hold.deadline <= this.now;
  }

  /** Whether it fell due and the store need not have moved it yet. */
  mayBeUnmoved({ hold, joined }: Entry): boolean {
    return !hold && joined[1] === BY_NEXT_CLAIM;
  }

  isBlocked(entry: Entry): boolean {
    if (entry.key !== undefined) return this.withKey(entry.key, 'held') !== undefined;
    return entry.group !== undefined && this.firstOf(entry.group) !== entry;
  }

  claimable(): Entry[] {
    return this.inState('ready').filter((entry) => !entry.hold && !this.isBlocked(entry));
  }

  mustPrecede(a: Entry, b: Entry): boolean {
    if (a.priority !== b.priority) return a.priority > b.priority;
    if (a.fellDue !== undefined && b.fellDue !== undefined && a.fellDue < b.fellDue) return true;
    return a.joined[1] < b.joined[0];
  }

  withId(id: string): Entry | undefined {
    return this.entries.find(({ record }) => record.id === id);
  }

  withReceipt(receipt: number): Entry | undefined {
    return this.entries.find(({ hold }) => hold?.receipt === receipt);
  }

  withKey(key: string | undefined, which: 'waiting' | 'held'): Entry | undefined {
    return this.entries.find(
      (entry) => key !== undefined && entry.key === key && !entry.hold === (which === 'waiting'),
    );
  }

  send(record: StoredRecord, { when, priority, constraint }: Draft): { status: string; id?: string } {
    const { group, holdsPlace, unique } = constraint;
    const waiting = this.withKey(unique?.key, 'waiting');
    const existing = waiting ?? this.withKey(unique?.key, 'held');
    this.moment++;
    if (existing && unique?.onDuplicate === 'keep') return { status: 'existing', id: existing.record.id };
    if (waiting) {
      const { joined } = waiting;
      const keepsPlace = this.stateOf(waiting) === 'ready' && WAIT[when] === 0 && waiting.priority === priority;
      Object.assign(waiting, { record: { ...record, id: waiting.record.id }, priority, lapses: 0 });
      this.setTime(waiting, when);
      if (keepsPlace) waiting.joined = joined;
      return { status: 'replaced', id: waiting.record.id };
    }
    const rank = holdsPlace ? this.moment : undefined;
    const entry = { record, priority, group, key: unique?.key, lapses: 0, rank, hold: undefined } as Entry;
    this.entries.push(entry);
    this.setTime(entry, when);
    return { status: 'stored' };
  }

  /** What every claim does first. */
  beginClaim(): void {
    for (const entry of this.entries.filter((entry) => this.isOverdue(entry))) this.takeBack(entry);
    if (!this.guarantees.dueOrder) return;
    for (const entry of this.entries) entry.joined = [entry.joined[0], Math.min(entry.joined[1], this.moment)];
  }

  hold(entry: Entry, receipt: number, lease: LeaseLength): void {
    entry.hold = { receipt, deadline: this.now + (lease === 'short' ? WAIT.soon : WAIT.distant) };
  }

  settle(entry: Entry, { kind, when }: Ending, envelope: string): void {
    if (kind === 'putBack') {
      Object.assign(entry, { record: { ...entry.record, envelope }, lapses: 0 });
      this.setTime(entry, when);
    }
    if (kind === 'remove') this.delete(entry);
    else this.letGo(entry);
  }

  takeBack(entry: Entry): void {
    entry.lapses++;
    this.letGo(entry);
  }

  reschedule(entry: Entry, when: When): void {
    const [from] = entry.joined;
    const wasReady = this.stateOf(entry) === 'ready';
    this.setTime(entry, when);
    // If its new time has come, it has just fallen due. A ready one may also stay where it was.
    entry.joined = [wasReady ? from : this.moment, BY_NEXT_CLAIM];
  }

  delete(entry: Entry): void {
    const wasFirst = entry.group !== undefined && this.firstOf(entry.group) === entry;
    this.entries = this.entries.filter((other) => other !== entry);
    const next = wasFirst ? this.firstOf(entry.group) : undefined;
    if (next) next.joined = [this.moment, Math.max(next.joined[1], this.moment)];
    const freed = entry.hold && this.withKey(entry.key, 'waiting');
    if (freed) freed.joined = [0, BY_NEXT_CLAIM];
  }

  private letGo(entry: Entry): void {
    const newer = this.withKey(entry.key, 'waiting');
    if (!newer) {
      entry.hold = undefined;
      if (!this.guarantees.returnOrder) entry.joined = [0, entry.joined[1]];
      return;
    }
    newer.due = Math.min(newer.due, entry.due);
    newer.when = undefined;
    this.delete(entry);
  }

  private setTime(entry: Entry, when: When): void {
    // The fraction puts the delayed records of one batch in their order.
    const due = WAIT[when] === 0 ? this.now : this.now + WAIT[when] + this.moment / 1e6;
    Object.assign(entry, { when, due, fellDue: undefined, joined: [this.moment, this.moment] });
    if (WAIT[when] === 0) entry.rank ??= this.moment;
  }

  private firstOf(group: string | undefined): Entry | undefined {
    const members = this.entries.filter((entry) => entry.group === group && entry.rank !== undefined);
    return members.sort((a, b) => (a.rank as number) - (b.rank as number))[0];
  }
}
