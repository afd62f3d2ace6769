import {
  type ListedRecord,
  type Lookup,
  type MessageState,
  type Page,
  type PageRequest,
  splitRecord,
  UsageError,
} from '@ackord/core';
import type { Argument } from './connection.ts';
import { lineOfKey } from './records.ts';
import type { Store } from './store.ts';

const ID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
/** The three parts that list.lua returns for each state, joined by commas. */
const CURSORS: Record<MessageState, RegExp> = {
  ready: /^(?:queue,-?\d{1,16},\d{0,16}|lines,[\w.:#-]{3,258} [0-9a-f]{12},\d{1,16})$/,
  delayed: /^delayed,\d{1,16},\d{1,16}$/,
  active: /^active,\d{1,16},\d{1,16}$/,
};

/** The `lookup` capability. */
export function lookupOf(store: Store): Lookup {
  /** Calls a script of lib/find.lua until it has looked everywhere. */
  async function find<Answer>(
    name: 'get' | 'cancel' | 'reschedule',
    queue: string,
    args: Argument[],
    signal?: AbortSignal,
  ): Promise<Answer | null> {
    const run = name === 'get' ? 'run' : 'runDurably';
    const keys = store.keys.queue(queue);
    for (let after = ''; ; ) {
      const [next, answer]: [Buffer | null, Answer | null] = await store.main[run](
        name,
        keys,
        [after, ...args],
        signal,
      );
      if (!next) return answer;
      after = next.toString();
    }
  }

  return {
    list: (queue, request, signal) => list(store, queue, request, signal),
    async get(queue, id, signal) {
      const found = ID.test(id) && (await find<[Buffer, number, Buffer]>('get', queue, [id], signal));
      if (!found) return undefined;
      const [state, dueAt, text] = found;
      return { ...splitRecord(text), id, state: String(state) as MessageState, dueAt };
    },
    cancel: async (queue, id, signal) => ID.test(id) && (await find('cancel', queue, [id], signal)) === 1,
    async reschedule(queue, target, { delay, at }, signal) {
      if ('id' in target && !ID.test(target.id)) return false;
      const which = 'id' in target ? [target.id, ''] : ['', lineOfKey(target.key)];
      return (await find('reschedule', queue, [...which, delay ?? 0, at ?? ''], signal)) === 1;
    },
  };
}

async function list({ main, keys }: Store, queue: string, request: PageRequest, signal?: AbortSignal): Promise<Page> {
  const { state, max, maxBytes, cursor } = request;
  if (cursor !== undefined && !CURSORS[state].test(cursor)) {
    throw new UsageError('The cursor is not one that listing this queue returned');
  }
  const args = [state, max, maxBytes, ...(cursor ?? ',,').split(',')];
  for (;;) {
    type Reply = Buffer | [next: Buffer[] | null, page: [dueAt: number, text: Buffer][]];
    const reply = await main.run<Reply>('list', keys.queue(queue), args, signal);
    if (!Array.isArray(reply)) continue;
    const [next, page] = reply;
    const records = page.map(([dueAt, text]): ListedRecord => ({ ...splitRecord(text), state, dueAt }));
    return { records, next: next?.join(',') };
  }
}
