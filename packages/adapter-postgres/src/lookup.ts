import { type ListedRecord, type Lookup, type MessageState, splitRecord, UsageError } from '@ackord/core';
import type { Row } from './connection.ts';
import type { Database } from './database.ts';
import { wholeBytes } from './sql.ts';
import type { WakeUps } from './wake/wake-ups.ts';

const CURSOR = /^-?\d{1,18},-?\d{1,18}$/;

export function lookupOf(database: Database, wakeUps: WakeUps): Lookup {
  const change = async (name: string, queue: string, args: (string | number | undefined)[], signal?: AbortSignal) => {
    const changed = await database.call<boolean>(name, [database.nameOf(queue), ...args], signal);
    if (changed) wakeUps.announce(queue);
    return changed;
  };

  return {
    async list(queue, { state, cursor, max, maxBytes }, signal) {
      if (cursor !== undefined && !CURSOR.test(cursor)) throw new UsageError('The cursor is not one that list() gave');
      const args = [database.nameOf(queue), state, cursor && `{${cursor}}`, max, wholeBytes(maxBytes)];
      const rows = await database.rows('list', args, signal);
      return { records: rows.map(listed), next: rows.at(-1)?.[3] ?? undefined };
    },
    async get(queue, id, signal) {
      const [row] = await database.rows('get', [database.nameOf(queue), id], signal);
      return row && listed(row);
    },
    cancel: (queue, id, signal) => change('cancel', queue, [id], signal),
    reschedule(queue, target, { delay, at }, signal) {
      const [id, key] = 'id' in target ? [target.id, undefined] : [undefined, `u${target.key}`];
      return change('reschedule', queue, [id, key, delay, at], signal);
    },
  };
}

function listed([state, due, record]: Row): ListedRecord {
  return { ...splitRecord(record ?? ''), state: state as MessageState, dueAt: due ? Number(due) : undefined };
}
