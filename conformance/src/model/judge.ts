import type { Claim, ListedRecord, MessageState, ReceiptStatus, StoredRecord, StoreStats } from '@ackord/core';
import { check, equal } from '../harness/checks.ts';
import type { Entry, Model } from './model.ts';
import { FIXED_TIMES } from './pace.ts';
import type { LeaseLength, When } from './steps.ts';

// Each function throws unless the model allows what the store answered, and moves the model on if it does.

/** A body is the name under which its record was sent. */
const nameOf = ({ record }: Entry) => record.body;
const partsOf = ({ id, envelope, body }: StoredRecord) => ({ id, envelope, body });

export function judgeClaim(model: Model, claim: Claim, max: number, lease: LeaseLength, firstReceipt: number): void {
  model.beginClaim();
  check(claim.records.length <= max, `at most ${max} records`, claim.records.length);
  if (claim.records.length === 0) {
    equal([], model.claimable().map(nameOf), 'the claim');
    const waiting = model.inState('delayed').filter((entry) => !model.isBlocked(entry));
    check(waiting.length === 0 || claim.nextDueAt !== undefined, 'a nextDueAt', claim.nextDueAt);
  }
  for (const [index, record] of claim.records.entries()) {
    const claimable = model.claimable();
    const allowed = claimable.filter((entry) => !claimable.some((other) => model.mustPrecede(other, entry)));
    const entry = allowed.find((candidate) => candidate.record.id === record.id);
    check(entry, `record ${index + 1} of the claim to be ${allowed.map(nameOf).join(' or ') || 'absent'}`, record.body);
    equal(partsOf(record), entry.record, `the claimed ${record.body}`);
    equal(record.lapses, entry.lapses, `the lapses of ${record.body}`);
    judgeDueAt(entry, record.dueAt);
    check((record.dueAt ?? 0) <= claim.now, `${record.body} to be due by ${claim.now}`, record.dueAt);
    model.hold(entry, firstReceipt + index, lease);
  }
}

function judgeDueAt(entry: Entry, dueAt: number | undefined): void {
  if (entry.when === undefined || entry.when === 'now') return;
  check(dueAt !== undefined, `${nameOf(entry)} to have a dueAt`, dueAt);
  equal(dueAt, FIXED_TIMES[entry.when] ?? dueAt, `the dueAt of ${nameOf(entry)}`);
}

/** Returns the entry if the receipt still held it. One whose lease has run out may or may not have been taken back. */
export function judgeReceipt(model: Model, receipt: number, status: ReceiptStatus, name: string): Entry | undefined {
  const entry = model.withReceipt(receipt);
  if (entry && model.isOverdue(entry) && status === 'lost') {
    model.takeBack(entry);
    return undefined;
  }
  equal(status, entry ? 'done' : 'lost', `the status of ${name}`);
  return entry;
}

export function judgeCancel(model: Model, id: string, answer: boolean): void {
  const entry = model.inState('ready', 'delayed').find(({ record }) => record.id === id);
  equal(answer, entry !== undefined, 'the answer');
  if (entry) model.delete(entry);
}

export function judgeReschedule(model: Model, target: { id: string } | { key: string }, when: When, answer: boolean) {
  const find = () => ('id' in target ? model.withId(target.id) : model.withKey(target.key, 'waiting'));
  const found = find();
  if (found && model.isOverdue(found)) model.takeBack(found);
  const entry = find();
  equal(answer, entry !== undefined && !entry.hold, 'the answer');
  if (entry && answer) model.reschedule(entry, when);
}

export function judgePurge(model: Model, count: number): void {
  const waiting = model.inState('ready', 'delayed');
  if (model.guarantees.countsPurged || count > waiting.length) equal(count, waiting.length, 'the number purged');
  for (const entry of waiting) model.delete(entry);
}

export function judgeStats(model: Model, { ready, delayed, active }: StoreStats): void {
  const due = model.inState('ready');
  const unmoved = model.guarantees.countsDueAsReady ? 0 : due.filter((entry) => model.mayBeUnmoved(entry)).length;
  const excused = Math.max(0, Math.min(unmoved, due.length - ready));
  const expected = {
    ready: due.length - excused,
    delayed: model.inState('delayed').length + excused,
    active: model.inState('active').length,
  };
  equal({ ready, delayed, active }, expected, 'the stats');
}

export function judgeList(model: Model, state: MessageState, records: readonly ListedRecord[]): void {
  const names = records.map(({ body }) => body);
  equal(names.toSorted(), model.inState(state).map(nameOf).sort(), `the ${state} entries`);
  for (const record of records) judgeGet(model, record.id, record);
}

export function judgeGet(model: Model, id: string, record: ListedRecord | undefined): void {
  const entry = model.withId(id);
  const expected = entry && { ...entry.record, state: model.stateOf(entry) };
  equal(record && { ...partsOf(record), state: record.state }, expected, 'the entry');
  if (entry && record) judgeDueAt(entry, record.dueAt);
}
