import { Excuses, type Promises } from './excuses.ts';
import type { Fault, History, Run, Send } from './history.ts';

/** Stores keep times in whole milliseconds. */
const ROUNDING = 2;

/** Something that the laws forbid, whatever the faults. */
export interface Violation {
  readonly kind:
    | 'lost'
    | 'stranded'
    | 'wrongly dead'
    | 'early'
    | 'two holders'
    | 'out of order'
    | 'unexplained duplicate'
    | 'attempt spent'
    | 'never stored';
  /** The message, where it is about one. */
  readonly n?: number;
  readonly detail: string;
}

/** What a history shows. */
export interface Report {
  readonly violations: readonly Violation[];
  /** Each repeated run or dead letter that a fault explains. */
  readonly duplicates: readonly { readonly n: number; readonly fault: Fault }[];
}

/** Reads a history for loss, early delivery, two holders, broken order and duplicates that no fault explains. */
export function checkHistory(history: History, promises: Promises): Report {
  return new Checker(history, promises).check();
}

/** A count of each kind, with examples. */
export function describeViolations(violations: readonly Violation[]): string {
  const kinds = [...groupBy(violations, ({ kind }) => kind)].map(([kind, found]) => {
    const examples = found
      .slice(0, 3)
      .map(({ n, detail }) => `\n  ${n === undefined ? '' : `message ${n}: `}${detail}`);
    return `${found.length} ${kind}${examples.join('')}`;
  });
  return kinds.join('\n');
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

const heldUntil = ({ endedAt = Infinity, lostAt = Infinity }: Run) => Math.min(endedAt, lostAt);

class Checker {
  readonly #history: History;
  readonly #excuses: Excuses;
  readonly #violations: Violation[] = [];
  readonly #duplicates: { n: number; fault: Fault }[] = [];
  /** In the order of their starts. */
  readonly #runs: readonly Run[];
  readonly #runsOf: Map<number, Run[]>;

  constructor(history: History, promises: Promises) {
    this.#history = history;
    this.#excuses = new Excuses(history, promises);
    this.#runs = history.runs.toSorted((a, b) => a.startedAt - b.startedAt);
    this.#runsOf = groupBy(this.#runs, ({ n }) => n);
  }

  check(): Report {
    const { sends, dead, left } = this.#history;
    const letters = groupBy(dead, (n) => n);
    if (left > 0) this.#violations.push({ kind: 'stranded', detail: `${left} messages stayed in the queue` });
    for (const n of new Set(
      [...this.#runsOf.keys(), ...dead].filter((n) => (sends[n]?.fate ?? 'refused') === 'refused'),
    )) {
      this.#report('never stored', n, 'it was delivered, though its send was refused or never made');
    }
    for (const send of sends) {
      const runs = this.#runsOf.get(send.n) ?? [];
      this.#checkEnd(send, runs, letters.get(send.n)?.length ?? 0);
      this.#checkTimes(send, runs);
      if (runs.length > 1) this.#checkRepeats(send, runs);
    }
    const grouped = this.#runs.filter(({ n }) => sends[n]?.group !== undefined);
    for (const runs of groupBy(grouped, ({ n }) => sends[n]?.group).values()) this.#checkGroup(runs);
    if (this.#history.serial) this.#checkFirstRuns();
    return { violations: this.#violations, duplicates: this.#duplicates };
  }

  #checkEnd(send: Send, runs: readonly Run[], letters: number): void {
    const { n, fate, fails = 0, doomed } = send;
    if (letters > 0 && !doomed) {
      this.#report(
        'wrongly dead',
        n,
        `it is a dead letter, reason ${this.#history.reasons?.get(n) ?? 'unknown'}`,
        runs,
      );
    }
    const isDone = letters > 0 || (!doomed && runs.some((run) => run.attempt > fails && run.endedAt !== undefined));
    if (!isDone && (fate === 'stored' || runs.length > 0)) this.#report('lost', n, 'it never came to its end', runs);
    if (runs.some(({ attempt }) => attempt > fails + 1)) this.#report('attempt spent', n, `only ${fails} failed`, runs);
    // A letter for each run is covered by the run's own excuse.
    const last = runs.filter(({ attempt }) => attempt > fails);
    for (let surplus = letters - Math.max(1, last.length); surplus > 0; surplus--) {
      const excuses = last.map((run) => this.#excuses.forSecondLetter(run));
      this.#explain(n, excuses.find(Boolean), `it has ${letters} dead letters`, runs);
    }
  }

  #checkTimes({ n, calledAt, delay = 0 }: Send, runs: readonly Run[]): void {
    for (const { attempt, startedAt } of runs) {
      const failures = attempt > 1 ? runs.filter((run) => run.attempt === attempt - 1) : [];
      const failedAt = Math.min(...failures.map(({ endedAt = Infinity }) => endedAt));
      const dueAt = attempt > 1 ? failedAt + this.#history.backoff : calledAt + delay;
      if (startedAt >= dueAt - ROUNDING) continue;
      this.#report('early', n, `attempt ${attempt} started ${Math.round(dueAt - startedAt)} ms too soon`, runs);
    }
  }

  #checkRepeats(send: Send, runs: readonly Run[]): void {
    const excuses = this.#excuses;
    for (const [index, run] of runs.entries()) {
      const earlier = runs.slice(0, index);
      const previous = earlier.findLast(({ attempt }) => attempt === run.attempt);
      const holders = earlier.filter((other) => heldUntil(other) > run.startedAt);
      if (!previous && holders.length === 0) continue;
      const blanket = excuses.forLateStart(run) ?? excuses.forCopy(send, runs, run.attempt);
      if (!blanket && holders.some((holder) => !excuses.forOverlap(holder, run.startedAt))) {
        this.#report('two holders', send.n, 'two handlers had it at once', runs);
      }
      if (!previous) continue;
      // If the run before started late, it was the stray one, and this one follows from the one before that.
      const candidates = earlier.filter(
        (other) => other === previous || (other.attempt === run.attempt && excuses.forLateStart(previous)),
      );
      const cause = candidates.map((other) => excuses.forLostOutcome(other, run.startedAt)).findLast(Boolean);
      this.#explain(send.n, cause ?? blanket, `attempt ${run.attempt} ran again`, runs);
    }
  }

  #checkGroup(runs: readonly Run[]): void {
    const { sends } = this.#history;
    let latest: Run | undefined;
    for (const run of runs) {
      // A send that was given up on may be stored at any later time.
      if (sends[run.n]?.fate !== 'stored') continue;
      if (latest && run.n < latest.n) {
        if (this.#excuses.forLateStart(run)) continue;
        this.#report('out of order', run.n, `it ran after ${latest.n} of its group`, [latest, run]);
      } else if (latest && run.n > latest.n) {
        const { n, fails = 0 } = sends[latest.n] as Send;
        const before = this.#runsOf.get(n) ?? [];
        if (!before.some(({ attempt, endedAt = Infinity }) => attempt > fails && endedAt <= run.startedAt)) {
          this.#report('out of order', run.n, `it started before ${n} of its group had ended`, [...before, run]);
        }
      }
      latest = run;
    }
  }

  #checkFirstRuns(): void {
    let latest = -1;
    for (const n of this.#runsOf.keys()) {
      const send = this.#history.sends[n];
      if (send?.fate !== 'stored' || send.delay || send.group !== undefined) continue;
      if (n < latest) this.#report('out of order', n, `it first ran after ${latest}`);
      latest = Math.max(latest, n);
    }
  }

  #explain(n: number, fault: Fault | undefined, what: string, runs: readonly Run[]): void {
    if (fault) this.#duplicates.push({ n, fault });
    else this.#report('unexplained duplicate', n, what, runs);
  }

  /** Times are given in milliseconds from the first send. */
  #report(kind: Violation['kind'], n: number, what: string, runs: readonly Run[] = []): void {
    const origin = this.#history.sends[0]?.calledAt ?? 0;
    const at = (name: string, time?: number) => (time === undefined ? '' : ` ${name} ${Math.round(time - origin)}`);
    const told = runs.map(
      (run) =>
        `; attempt ${run.attempt} on ${run.worker}${at('started', run.startedAt)}${at('ended', run.endedAt)}` +
        `${at('lost', run.lostAt)}${at('confirmed', run.confirmedAt)}`,
    );
    this.#violations.push({
      kind,
      n,
      detail: `${what};${at('sent', this.#history.sends[n]?.calledAt)}${told.join('')}`,
    });
  }
}
