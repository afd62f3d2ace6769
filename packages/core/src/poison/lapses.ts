import { hash } from 'node:crypto';
import type { Hold } from '../store/hold.ts';

/** After this many lapsed leases, a message runs alone. */
const SUSPECT_LAPSES = 2;
/** After this many holders in a row have died with it, it is a dead letter. */
const POISON_DEATHS = 5;
/** Ends, whatever its alibis, a message that breaks each holder's connection and spares the process. */
const MOST_LAPSES = 20;

/**
 * A store counts lapses, but cannot tell why they came. This is a holder's own word on the lapse that its hold may become.
 * `lived`: it lost the lease and carried on. `waiting`: other handlers are running, and this one has not started.
 * `started`: that wait is over.
 */
export type Alibi = readonly [
  at: number,
  subject: string,
  earlierLapses: number,
  word: 'lived' | 'waiting' | 'started',
];

export const isSuspect = ({ record }: Hold): boolean => record.lapses >= SUSPECT_LAPSES;

export const isPastExcusing = ({ record }: Hold): boolean => record.lapses >= MOST_LAPSES;

/** Names a message for as long as its count of lapses runs. An item with no envelope has no lasting id. */
export function subjectOf({ holder, record }: Hold): string {
  return `${holder.queue} ${record.envelope ? record.id : hash('sha256', record.body)} ${record.dueAt ?? '-'}`;
}

/** Whether enough holders in a row died. `read` gives alibis in the order of their times, and is called only if they matter. */
export async function isPoison(hold: Hold, read: () => Promise<readonly Alibi[]>): Promise<boolean> {
  const { lapses } = hold.record;
  if (lapses < POISON_DEATHS) return false;
  const subject = subjectOf(hold);
  const own = (await read()).filter((alibi) => alibi[1] === subject);
  const lastWords = new Map(own.map(([, , earlierLapses, word]) => [earlierLapses, word]));
  let deaths = 0;
  for (let lapse = 0; lapse < lapses; lapse++) {
    const word = lastWords.get(lapse);
    if (word === 'lived') deaths = 0;
    else if (word !== 'waiting') deaths++;
  }
  return deaths >= POISON_DEATHS;
}
