import type { AdapterCapabilities, NewRecord } from '@ackord/core';
import type * as FastCheck from 'fast-check';

/** `soon` and `later` fall due, in that order, at the next `elapse`. `distant` and `distantAt` never do. */
export type When = 'now' | 'past' | 'soon' | 'later' | 'distant' | 'distantAt';
/** A short lease runs out at the next `elapse`, and a long one never. */
export type LeaseLength = 'long' | 'short';
export type Constraint = Pick<NewRecord, 'group' | 'holdsPlace' | 'unique'>;

export interface Draft {
  readonly when: When;
  readonly priority: number;
  readonly constraint: Constraint;
}

export interface Ending {
  readonly kind: 'remove' | 'release' | 'putBack';
  readonly when: When;
  readonly pick: number;
  /** Uses a receipt whose hold has ended. */
  readonly stale: boolean;
}

/** One thing to do. A `pick` chooses among whatever exists by then, so that any part of a sequence is a sequence too. */
export type Step =
  | { readonly do: 'send'; readonly drafts: readonly Draft[] }
  | { readonly do: 'claim'; readonly max: number; readonly lease: LeaseLength }
  | { readonly do: 'settle'; readonly endings: readonly Ending[] }
  | { readonly do: 'renew'; readonly pick: number; readonly lease: LeaseLength }
  | { readonly do: 'cancel'; readonly pick: number }
  | { readonly do: 'reschedule'; readonly pick: number; readonly byKey: boolean; readonly when: When }
  | { readonly do: 'purge' | 'look' | 'elapse' };

const NONE: Constraint = {};
const GROUPED: Constraint[] = [{ group: 'a' }, { group: 'b' }, { group: 'a', holdsPlace: true }];
const KEYED: Constraint[] = [
  { unique: { key: 'x', onDuplicate: 'replace' } },
  { unique: { key: 'x', onDuplicate: 'keep' } },
  { unique: { key: 'y', onDuplicate: 'replace' } },
];

/** Which features a sequence uses. */
export type Mix = Pick<AdapterCapabilities, 'lapses' | 'priority' | 'unique' | 'groups' | 'lookup'>;

/** Everything at once, then each feature nearly alone: in a mix of all, no group or key gets deep. */
export function mixesOf(all: Mix): Mix[] {
  const plain = { ...all, priority: false, unique: false, groups: false };
  return [
    all,
    { ...plain, priority: all.priority === true },
    { ...plain, unique: all.unique === true },
    { ...plain, groups: all.groups === true },
  ];
}

/** Sequences of steps. The first choice of each list is the one that a failure shrinks towards. */
export function sequences(fc: typeof FastCheck, mix: Mix, minLength: number): FastCheck.Arbitrary<Step[]> {
  const when = fc.constantFrom<When>(
    'now',
    'now',
    'now',
    'now',
    'past',
    'soon',
    'soon',
    'later',
    'distant',
    'distantAt',
  );
  const lease = fc.constantFrom<LeaseLength>('long', mix.lapses ? 'short' : 'long');
  const pick = fc.nat(11);
  const draft = fc.record({
    when,
    priority: fc.constantFrom(0, ...(mix.priority ? [0, 0, 1, -100, 100] : [])),
    constraint: fc.constantFrom(NONE, ...(mix.groups ? GROUPED : []), ...(mix.unique ? KEYED : [])),
  });
  const ending = fc.record({
    kind: fc.constantFrom<Ending['kind']>('remove', 'release', 'putBack'),
    when,
    pick,
    stale: fc.constantFrom(false, false, false, false, true),
  });
  const some = <Item>(item: FastCheck.Arbitrary<Item>) => fc.array(item, { minLength: 1, maxLength: 3 });
  const step = <Name extends Step['do'], Rest>(
    weight: number,
    name: Name,
    rest: { [Field in keyof Rest]: FastCheck.Arbitrary<Rest[Field]> },
  ) => ({ weight, arbitrary: fc.record({ do: fc.constant(name), ...rest }) as FastCheck.Arbitrary<unknown> });
  const lookups = [step(2, 'cancel', { pick }), step(2, 'reschedule', { pick, when, byKey: fc.boolean() })];
  const steps = fc.oneof(
    step(12, 'send', { drafts: some(draft) }),
    step(12, 'claim', { max: fc.constantFrom(1, 2, 3, 10), lease }),
    step(12, 'settle', { endings: some(ending) }),
    step(2, 'renew', { pick, lease }),
    step(3, 'elapse', {}),
    step(3, 'look', {}),
    step(1, 'purge', {}),
    ...(mix.lookup ? lookups : []),
  );
  return fc.array(steps as FastCheck.Arbitrary<Step>, { minLength, maxLength: 50, size: 'max' });
}
