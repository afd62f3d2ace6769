import type { Claim, ClaimedRecord, ClaimRequest } from '@ackord/core';
import { readRun } from './records.ts';
import type { Store } from './store.ts';

/** After this many, a claim says that more is due and lets the core ask again, so that it stays within its deadline. */
const MOST_CALLS = 100;

/** An entry that a claim holds. */
export interface HeldEntry {
  readonly lease: string;
  /** Its number in the lease, from 1. */
  readonly slot: number;
  readonly ticket: string;
  readonly origin: string;
}

/** One record of a held entry. */
export interface Receipt {
  readonly entry: HeldEntry;
  readonly mask: number;
}

type Texts = (Buffer | null)[];
type Reply = [
  now: number,
  nextDueAt?: number | null,
  again?: Buffer | null,
  lease?: Buffer,
  contents?: Buffer,
  texts?: Texts | null,
  drained?: 0 | 1,
];

export async function claim(
  store: Store,
  queue: string,
  { claimId, max, maxBytes, lease, includeDelayed }: ClaimRequest,
  signal?: AbortSignal,
): Promise<Claim<Receipt>> {
  const keys = store.keys.queue(queue);
  let passOver = includeDelayed ? '0' : '';
  // One call does a bounded amount of work, so it may end with nothing held though there is something to claim.
  for (let calls = 1; ; calls++) {
    const args = [claimId, max, maxBytes, Math.ceil(lease), passOver];
    const reply = await store.claims.run<Reply>('claim', keys, args, signal);
    const [now, nextDueAt, again, name, contents, texts, drained] = reply;
    if (again && !includeDelayed && calls === MOST_CALLS) return { records: [], now, nextDueAt: now };
    if (again) {
      passOver = again.toString();
      continue;
    }
    const entries = name ? entriesOf(String(name), String(contents)) : [];
    const stored = texts ?? (name ? await fetchTexts(store, queue, entries, signal) : []);
    return { records: recordsOf(entries, stored), now, nextDueAt: nextDueAt ?? undefined, isDrained: drained === 1 };
  }
}

export async function unclaim(store: Store, queue: string, claimId: string, signal?: AbortSignal): Promise<void> {
  await store.claims.run('unclaim', store.keys.queue(queue), [claimId], signal);
}

function entriesOf(lease: string, contents: string): HeldEntry[] {
  const lines = contents.split('\n');
  const entries: HeldEntry[] = [];
  for (let at = 0; at < lines.length; at += 2) {
    entries.push({ lease, slot: at / 2 + 1, ticket: lines[at] as string, origin: lines[at + 1] as string });
  }
  return entries;
}

/** Reads the texts that were too large for the script to return. Once the lease is gone they may be others', so none. */
async function fetchTexts({ claims, keys }: Store, queue: string, entries: HeldEntry[], signal?: AbortSignal) {
  const numbers = entries.map(({ ticket }) => ticket.split(' ')[7] as string);
  const args = [keys.of(queue, 'data'), `held:${entries[0]?.lease}`, ...numbers];
  const [lease, ...texts] = await claims.command<Texts>('hmget', args, signal);
  return lease ? texts : [];
}

function recordsOf(entries: HeldEntry[], texts: Texts): ClaimedRecord<Receipt>[] {
  const records: ClaimedRecord<Receipt>[] = [];
  texts.forEach((text, index) => {
    const entry = entries[index] as HeldEntry;
    const [onlyId, from, count, , , due, lapseCount] = entry.ticket.split(' ', 7);
    const dueAt = Number(due);
    const lapses = Number(lapseCount);
    readRun(text, Number(count), ({ id, envelope, body }, position) => {
      const receipt = { entry, mask: 1 << position };
      // The ticket of a lone record knows its id even if its text is damaged.
      records.push({ id: envelope || from ? id : (onlyId as string), envelope, body, receipt, dueAt, lapses });
    });
  });
  return records;
}
