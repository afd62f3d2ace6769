import type { Guarantees } from '../subject.ts';
import { type Fault, type History, PRODUCER, type Run, type Send, STORE } from './history.ts';

/** A thawed process needs a moment to learn what it has missed. */
const WAKING = 250;

export type Promises = Pick<Guarantees, 'sendTokens' | 'holdsEndOnClose'>;

const stopsTime = ({ kind }: Fault) => kind === 'freeze' || kind === 'starved';

/** Finds the fault, if there is one, that the laws allow to have caused something. */
export class Excuses {
  readonly #history: History;
  readonly #promises: Promises;
  /** Latest first, and what was injected before what was only measured. */
  readonly #faults: readonly Fault[];

  constructor(history: History, promises: Promises) {
    this.#history = history;
    this.#promises = promises;
    const rank = ({ kind }: Fault) => Number(kind === 'starved');
    this.#faults = history.faults.toSorted((a, b) => rank(a) - rank(b) || b.from - a.from);
  }

  /** Why the store may never have got this run's outcome. One that the store confirmed has no excuse. */
  forLostOutcome({ worker, startedAt, lostAt, confirmedAt }: Run, before: number): Fault | undefined {
    if (confirmedAt !== undefined) return undefined;
    const { lease } = this.#history;
    // An outcome is on its way until the worker is told otherwise.
    const until = Math.min(before, lostAt ?? before);
    const suffered = ({ target }: Fault) => target === worker || target === STORE;
    // A fault that was over before the run can still have used up its lease, or broken its connection unnoticed.
    return this.#find(startedAt, until, suffered) ?? this.#find(startedAt - lease, until, suffered);
  }

  /**
   * Why a run may start after its hold has gone: the process stopped between the last check and the handler, or the
   * connection that held the message had just closed, which the process then learnt.
   */
  forLateStart({ worker, startedAt, lostAt }: Run): Fault | undefined {
    const endsWithConnection = this.#promises.holdsEndOnClose && lostAt !== undefined;
    const strands = (fault: Fault) => stopsTime(fault) || (endsWithConnection && fault.kind === 'cut');
    return this.#find(startedAt - WAKING, startedAt, (fault) => fault.target === worker && strands(fault));
  }

  /** Why a holder may not have known, at that time, that another had its message. */
  forOverlap({ worker, startedAt }: Run, at: number): Fault | undefined {
    const { holdsEndOnClose } = this.#promises;
    const endsHolds = ({ kind, target }: Fault) =>
      target === STORE ? kind === 'kill' || holdsEndOnClose : target === worker && holdsEndOnClose;
    return (
      this.#find(at - WAKING, at, (fault) => fault.target === worker && stopsTime(fault)) ??
      this.#find(startedAt - this.#history.lease, at, endsHolds)
    );
  }

  /** Why a store with no tokens may have two copies of this attempt. `runs` are all those of the message. */
  forCopy(send: Send, runs: readonly Run[], attempt: number): Fault | undefined {
    if (this.#promises.sendTokens) return undefined;
    const ofSend = this.#find(send.calledAt, send.answeredAt, ({ target }) => target === PRODUCER || target === STORE);
    if (ofSend || (!send.delay && attempt === 1)) return ofSend;
    // Any worker may be moving a delayed or retried message, which is a write and then a removal.
    const waitingSince = send.delay ? send.calledAt : (runs[0] as Run).startedAt;
    const { startedAt } = runs.find((run) => run.attempt === attempt) as Run;
    return this.#find(waitingSince, startedAt + WAKING, ({ target }) => target !== PRODUCER);
  }

  /** Why a store with no tokens may have got this run's dead letter twice. */
  forSecondLetter(run: Run): Fault | undefined {
    if (this.#promises.sendTokens) return undefined;
    return this.forLostOutcome({ ...run, confirmedAt: undefined }, run.confirmedAt ?? Infinity);
  }

  #find(from: number, to: number, fits: (fault: Fault) => boolean): Fault | undefined {
    return this.#faults.find((fault) => fault.from <= to && fault.to >= from && fits(fault));
  }
}
