import { type ListedRecord, type Lookup, type Page, type PageRequest, UsageError } from '@ackord/core';
import { dueTime, type Entry, reportedDueAt, sizeOf } from './entry.ts';
import type { Queue } from './queue.ts';
import type { Session } from './session.ts';

/** The `lookup` capability. */
export function lookupOf(session: Session): Lookup {
  const inspect = <Result>(name: string, signal: AbortSignal | undefined, use: (queue: Queue, now: number) => Result) =>
    session.withQueue(name, signal, (queue, now) => {
      queue.catchUp(now);
      return use(queue, now);
    });
  return {
    list: (name, request, signal) => inspect(name, signal, (queue) => readPage(queue, request)),
    get: (name, id, signal) =>
      inspect(name, signal, (queue) => {
        const entry = queue.find({ id });
        return entry && listed(entry);
      }),
    cancel: (name, id, signal) =>
      inspect(name, signal, (queue) => {
        const entry = queue.find({ id });
        if (!entry || entry.state === 'active') return false;
        queue.cancel(entry);
        return true;
      }),
    reschedule: (name, target, timing, signal) =>
      inspect(name, signal, (queue, now) => {
        const entry = queue.find(target);
        if (!entry || entry.state === 'active') return false;
        queue.reschedule(entry, dueTime(timing, now), now);
        return true;
      }),
  };
}

function listed(entry: Entry): ListedRecord {
  const { id, envelope, body, state } = entry;
  return { id, envelope, body, state, dueAt: reportedDueAt(entry) };
}

/** A cursor is the sort key of the next page's first entry, so it stays good when any entry is removed. */
function readPage(queue: Queue, { state, cursor, max, maxBytes }: PageRequest): Page {
  const start = cursor?.split('_').map(Number);
  if (start && (start.length !== 3 || start.some(Number.isNaN))) {
    throw new UsageError('The cursor is not one that listing this queue returned');
  }
  const records: ListedRecord[] = [];
  let bytes = 0;
  for (const [entry, number] of entriesFrom(queue, state, start)) {
    if (records.length === max || (records.length > 0 && bytes >= maxBytes)) {
      return { records, next: `${entry.priority}_${entry.dueAt}_${number}` };
    }
    records.push(listed(entry));
    bytes += sizeOf(entry);
  }
  return { records };
}

/** Each entry comes with the number that orders it: its hold's if it is held, or else its arrival. */
function* entriesFrom(queue: Queue, state: PageRequest['state'], start?: number[]): Generator<[Entry, number]> {
  const [priority = 0, dueAt = 0, arrival = 0] = start ?? [];
  if (state === 'active') {
    const holds = queue.leases.endingBy().filter(({ number }) => number >= arrival);
    for (const { entry, number } of holds.sort((a, b) => a.number - b.number)) yield [entry, number];
  } else {
    for (const entry of queue.backlog[state].from(start && { priority, dueAt, arrival })) yield [entry, entry.arrival];
  }
}
