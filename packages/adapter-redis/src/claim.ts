import type { Claim, ClaimedRecord, ClaimRequest } from '@ackord/core';
import { readRun } from './records.ts';
import type { Store } from './store.ts';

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

type Reply = [
  now: number,
  nextDueAt?: number | null,
  again?: Buffer | null,
  lease?: Buffer,
  contents?: Buffer,
  texts?: (Buffer | null)[],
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
  for (;;) {
    const args = [claimId, max, maxBytes, Math.ceil(lease), passOver];
    const [now, nextDueAt, again, name, contents, texts] = await store.claims.run<Reply>('claim', keys, args, signal);
    if (again) {
      passOver = again.toString();
      continue;
    }
    const records = texts ? recordsOf(String(name), String(contents).split('\n'), texts) : [];
    return { records, now, nextDueAt: nextDueAt ?? undefined };
  }
}

function recordsOf(lease: string, contents: string[], texts: (Buffer | null)[]): ClaimedRecord<Receipt>[] {
  const records: ClaimedRecord<Receipt>[] = [];
  texts.forEach((text, index) => {
    const ticket = contents[2 * index] as string;
    const entry = { lease, slot: index + 1, ticket, origin: contents[2 * index + 1] as string };
    const [onlyId, from, count, , , due, lapseCount] = ticket.split(' ', 7);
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
