import { describe, it, vi } from 'vitest';
import { applies } from '../case.ts';
import { NO_TIMEOUT, suiteTitle } from '../describe-adapter.ts';
import { nameLaw } from '../laws.ts';
import { runIn } from '../run-case.ts';
import { harnessOf } from '../subject.ts';
import type { FaultCase } from './case.ts';
import { lineCases } from './line-cases.ts';
import { outageCases } from './outage-cases.ts';
import { processCases } from './process-cases.ts';
import { Rig } from './rig.ts';
import type { FaultSubject } from './subject.ts';

/** Options of {@link describeFaults}. */
export interface FaultOptions {
  /** The quick cases take seconds in all, and the slow ones minutes. Both run unless this is set. */
  readonly only?: 'quick' | 'slow' | undefined;
}

export const faultCases: readonly FaultCase[] = [...processCases, ...lineCases, ...outageCases];

export function runFaultCase(testCase: FaultCase, subject: FaultSubject): Promise<void> {
  return runIn(() => new Rig(subject, testCase.lease), testCase);
}

/** Registers the fault cases for one adapter with vitest. Call it at the top level of a test file. */
export function describeFaults(subject: FaultSubject, { only }: FaultOptions = {}): void {
  vi.setConfig({ maxConcurrency: harnessOf(subject).concurrency });
  const chosen = faultCases.filter((each) => applies(each, subject) && only !== (each.slow ? 'quick' : 'slow'));
  const register = (testCase: FaultCase) => {
    const title = `${nameLaw(testCase.law)}: ${testCase.title}`;
    (testCase.alone ? it : it.concurrent)(title, () => runFaultCase(testCase, subject), NO_TIMEOUT);
  };
  describe(`${suiteTitle(subject)} under faults`, { concurrent: false }, () => {
    describe('side by side', () => chosen.filter(({ alone }) => !alone).forEach(register));
    describe('alone', () => chosen.filter(({ alone }) => alone).forEach(register));
  });
}
