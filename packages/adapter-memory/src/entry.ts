import type { MessageState, NewRecord, StoredRecord, Timing } from '@ackord/core';
import type { Membership } from './groups.ts';

/** What places an entry among the ready or the delayed ones. */
export interface Position {
  readonly priority: number;
  readonly dueAt: number;
  /** Its number in the order of becoming ready or delayed. */
  readonly arrival: number;
}

/** One stored copy of a message. */
export interface Entry extends Position {
  id: string;
  envelope: string;
  body: string;
  state: MessageState;
  priority: number;
  dueAt: number;
  /** Whether `dueAt` says more than when it was sent. */
  timed: boolean;
  arrival: number;
  /** Its number in the order of becoming claimable, kept while it is held. 0 if it is delayed or must wait for another. */
  turn: number;
  lapses: number;
  readonly key: string | undefined;
  readonly group: string | undefined;
  /** Set once it has joined its group. */
  membership: Membership | undefined;
}

export function newEntry(record: NewRecord, now: number): Entry {
  return {
    id: record.id,
    envelope: record.envelope,
    body: record.body,
    state: 'delayed',
    priority: record.priority ?? 0,
    dueAt: dueTime(record, now),
    timed: isTimed(record),
    arrival: 0,
    turn: 0,
    lapses: 0,
    key: record.unique?.key,
    group: record.group,
    membership: undefined,
  };
}

export const dueTime = ({ at, delay }: Timing, now: number) => at ?? now + (delay ?? 0);
export const isTimed = ({ at, delay }: Timing) => at !== undefined || delay !== undefined;
export const reportedDueAt = (entry: Entry) => (entry.timed ? entry.dueAt : undefined);
export const sizeOf = ({ envelope, body }: StoredRecord) => envelope.length + body.length;

export const byArrival = (a: Position, b: Position) => b.priority - a.priority || a.arrival - b.arrival;
export const byDueTime = (a: Position, b: Position) => a.dueAt - b.dueAt || a.arrival - b.arrival;
export const byTurn = (a: Entry, b: Entry) => b.priority - a.priority || a.turn - b.turn;
