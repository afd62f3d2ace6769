import type { DeadLetter, FailureReason } from '../message/message.ts';

/** Errors that differ only in their numbers and ids stay apart up to this many, as HTTP statuses should. */
const MOST_VARIANTS = 10;
const MOST_PATTERNS = 1000;
const MOST_TYPES = 10;
const LONGEST_ERROR = 300;

/** Dead letters that died of the same error. */
export interface DeadGroup {
  /** For {@link isInDeadGroup}. */
  readonly key: string;
  readonly reason: FailureReason;
  /** Such as `TypeError: x is not a function`. Where many differ only in numbers and ids, those are `#`. */
  readonly error: string;
  readonly count: number;
  /** The first few types among them. An untyped message has `null`. */
  readonly types: readonly (string | null)[];
  readonly firstAt: Date;
  readonly lastAt: Date;
  /** The id of the first. */
  readonly sampleId: string;
}

/** The largest groups first. `ungrouped` counts the letters whose error came after 1,000 other kinds. */
export interface DeadSummary {
  readonly total: number;
  readonly groups: readonly DeadGroup[];
  readonly ungrouped: number;
}

function errorOf({ failure: { error } }: DeadLetter): string {
  return error ? `${error.name}: ${error.message}`.slice(0, LONGEST_ERROR) : '';
}

const masked = (error: string) =>
  error.replace(/\b(?:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{12,})\b|\d+/gi, '#');
const keyOf = (letter: DeadLetter, error: string) => `${letter.failure.reason} ${error}`;

/** Whether a letter belongs to the group with that key, such as for `redrive({ where })`. */
export function isInDeadGroup(letter: DeadLetter, key: string): boolean {
  const error = errorOf(letter);
  return key === `= ${keyOf(letter, error)}` || key === `~ ${keyOf(letter, masked(error))}`;
}

function withLetter(group: DeadGroup | undefined, letter: DeadLetter, key: string, error: string): DeadGroup {
  const { id, type = null, failure } = letter;
  const { reason, at } = failure;
  if (!group) return { key, reason, error, count: 1, types: [type], firstAt: at, lastAt: at, sampleId: id };
  const { count, types, firstAt, lastAt } = group;
  return {
    ...group,
    count: count + 1,
    types: types.includes(type) || types.length >= MOST_TYPES ? types : [...types, type],
    firstAt: new Date(Math.min(at.getTime(), firstAt.getTime())),
    lastAt: new Date(Math.max(at.getTime(), lastAt.getTime())),
  };
}

/** Groups letters by their error, in bounded memory. */
export async function summarizeDead(letters: AsyncIterable<DeadLetter> | Iterable<DeadLetter>): Promise<DeadSummary> {
  const patterns = new Map<string, { whole: DeadGroup; variants: Map<string, DeadGroup> }>();
  let total = 0;
  let ungrouped = 0;
  for await (const letter of letters) {
    total++;
    const error = errorOf(letter);
    const pattern = masked(error);
    const key = keyOf(letter, pattern);
    const known = patterns.get(key);
    if (!known && patterns.size >= MOST_PATTERNS) {
      ungrouped++;
      continue;
    }
    const variants = known?.variants ?? new Map<string, DeadGroup>();
    if (variants.size <= MOST_VARIANTS) {
      variants.set(error, withLetter(variants.get(error), letter, `= ${keyOf(letter, error)}`, error));
    }
    patterns.set(key, { whole: withLetter(known?.whole, letter, `~ ${key}`, pattern), variants });
  }
  const groups = [...patterns.values()].flatMap(({ whole, variants }) =>
    variants.size > MOST_VARIANTS ? whole : [...variants.values()],
  );
  return { total, groups: groups.sort((a, b) => b.count - a.count), ungrouped };
}
