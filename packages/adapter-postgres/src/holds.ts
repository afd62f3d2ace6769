import type { Outcome, ReceiptStatus, ReceiptStatuses } from '@ackord/core';
import { pack, packClass } from './batch.ts';
import type { Receipt } from './claims.ts';
import type { Database } from './database.ts';
import { type Argument, arrayOf } from './sql.ts';

type PutBack = Extract<Outcome<Receipt>, { kind: 'putBack' }>;
/** For each claim asked about, a "1" for each entry that it holds, or null if it holds none. */
type HeldBits = (string | null)[];

const ONE = '1'.charCodeAt(0);

/** Receipts as the server takes them: their claims in order, each with a bit for every entry that is named. */
export class Asked {
  readonly ids: string[];
  readonly masks: string[];
  /** Whether any receipt was named twice. */
  hasRepeats = false;
  readonly #claims = new Map<Receipt['claim'], { bits: Buffer; number: number; before: number }>();

  constructor(receipts: readonly Receipt[]) {
    for (const { claim, index } of receipts) {
      let known = this.#claims.get(claim);
      if (!known) {
        known = { bits: Buffer.allocUnsafe(claim.size).fill('0'), number: 0, before: 0 };
        this.#claims.set(claim, known);
      }
      this.hasRepeats ||= known.bits[index] === ONE;
      known.bits[index] = ONE;
    }
    const sorted = [...this.#claims].sort(([a], [b]) => (a.id < b.id ? -1 : 1));
    let before = 0;
    for (const [number, [claim, known]] of sorted.entries()) {
      known.number = number;
      known.before = before;
      before += claim.size;
    }
    this.ids = sorted.map(([claim]) => claim.id);
    this.masks = sorted.map(([, { bits }]) => bits.toString('latin1'));
  }

  /** A receipt's number among the entries of all the claims together, from 1. */
  numberOf({ claim, index }: Receipt): number {
    return (this.#claims.get(claim)?.before as number) + index + 1;
  }

  isHeld({ claim, index }: Receipt, held: HeldBits): boolean {
    return held[this.#claims.get(claim)?.number as number]?.[index] === '1';
  }
}

export async function renew(
  database: Database,
  queue: string,
  receipts: readonly Receipt[],
  lease: number,
  signal?: AbortSignal,
): Promise<ReceiptStatuses> {
  const asked = new Asked(receipts);
  const args = [database.nameOf(queue), arrayOf(asked.ids), arrayOf(asked.masks), Math.ceil(lease)];
  const held = await database.call<HeldBits>('renew', args, signal, true);
  const statuses = receipts.map((receipt): ReceiptStatus => (asked.isHeld(receipt, held) ? 'done' : 'lost'));
  return statuses.includes('lost') ? statuses : undefined;
}

/** The server settles all or nothing, which spares it a check for each entry. If some are lost, the rest go again. */
export async function settle(
  database: Database,
  queue: string,
  outcomes: readonly Outcome<Receipt>[],
  signal?: AbortSignal,
): Promise<{ statuses: ReceiptStatuses; hasNews: boolean }> {
  let left = outcomes;
  let hasNews = false;
  while (left.length > 0) {
    const asked = new Asked(left.map(({ receipt }) => receipt));
    if (asked.hasRepeats) {
      const seen = new Set<number>();
      left = left.filter(({ receipt }) => seen.size < seen.add(asked.numberOf(receipt)).size);
    }
    const args = [database.nameOf(queue), ...settleArguments(asked, left)];
    const answer = await database.call<boolean | HeldBits>('settle', args, signal);
    if (typeof answer === 'boolean') {
      hasNews = answer;
      break;
    }
    left = left.filter(({ receipt }) => asked.isHeld(receipt, answer));
  }
  if (left === outcomes) return { statuses: undefined, hasNews };
  const done = new Set(left);
  return { statuses: outcomes.map((outcome) => (done.delete(outcome) ? 'done' : 'lost')), hasNews };
}

function settleArguments(asked: Asked, outcomes: readonly Outcome<Receipt>[]): Argument[] {
  const numbers = { remove: [] as number[], release: [] as number[], putBack: [] as number[] };
  const putBacks: PutBack[] = [];
  let keyed = false;
  for (const outcome of outcomes) {
    numbers[outcome.kind].push(asked.numberOf(outcome.receipt));
    keyed ||= outcome.receipt.keyed;
    if (outcome.kind === 'putBack') putBacks.push(outcome);
  }
  const records = putBacks.map(({ record }) => record);
  const { text, slots, sizes } = pack(records, (index) => {
    const { receipt, record } = putBacks[index] as PutBack;
    return packClass(receipt.keyed, record);
  });
  return [
    arrayOf(asked.ids),
    arrayOf(asked.masks),
    keyed,
    arrayOf(numbers.remove),
    arrayOf(numbers.release),
    arrayOf(numbers.putBack),
    text,
    arrayOf(slots),
    arrayOf(sizes),
    arrayOf(records.map(({ delay }) => delay)),
    arrayOf(records.map(({ at }) => at)),
  ];
}
