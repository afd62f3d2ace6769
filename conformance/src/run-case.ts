import { describeError, systemClock, within } from '@ackord/core';
import type { Case } from './case.ts';
import { Late } from './harness/checks.ts';
import type { Scope } from './harness/scope.ts';
import { Trial } from './harness/trial.ts';
import { type Law, nameLaw } from './laws.ts';
import type { Subject } from './subject.ts';

const TIMED_TRIES = 3;
/** A stall this long can cost a short lease through no fault of the adapter. */
const DISTURBING_STALL = 100;

/** A case failed. The message names the law and what was seen. */
export class ConformanceError extends Error {
  override readonly name = 'ConformanceError';
  readonly law: Law;

  constructor({ law, title }: Case<never>, cause: unknown) {
    super(`${nameLaw(law)} is broken: ${title}\n${describeError(cause)}`, { cause });
    this.law = law;
  }
}

/**
 * Runs one case in a namespace of its own, and rejects with a {@link ConformanceError} if it fails. A timed case gets
 * up to three tries if it missed a time bound or the process stalled; a wrong result on a calm machine gets one.
 */
export function runCase(testCase: Case, subject: Subject): Promise<void> {
  return runIn(() => new Trial(subject), testCase);
}

export async function runIn<In extends Scope>(open: () => In, testCase: Case<In>): Promise<void> {
  for (let tries = 1; ; tries++) {
    const trial = open();
    const limit = trial.harness.patience * 4 + (testCase.takes ?? 0);
    const errors: unknown[] = [];
    const step = async (what: string, work: Promise<unknown>) => {
      const elapsed = trial.stopwatch();
      while (!(await within(systemClock, limit - elapsed(), work))) {
        if (elapsed() >= limit) throw new Error(`${what} did not finish in ${limit} ms`);
      }
    };
    const note = (error: unknown) => errors.push(error);
    await step('the case', testCase.run(trial)).catch(note);
    const excused = errors[0] instanceof Late || trial.stalls.longest > DISTURBING_STALL;
    const cleanUp = trial.end().then((failures) => errors.push(...failures));
    await step('cleaning up', cleanUp).catch(note);
    if (errors.length === 0) return;
    if (!testCase.timed || !excused || tries === TIMED_TRIES) throw new ConformanceError(testCase, errors[0]);
  }
}
