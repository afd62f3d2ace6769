import { CAPABILITIES } from '@ackord/core';
import { describe, it, vi } from 'vitest';
import { applies, type Case } from './case.ts';
import { cases } from './cases.ts';
import { nameLaw } from './laws.ts';
import { runCase } from './run-case.ts';
import { harnessOf, type Profile, type Subject } from './subject.ts';

/** `runCase` has deadlines of its own, which name what was awaited. */
export const NO_TIMEOUT = 0;

/** Registers the conformance suite for one adapter with vitest. Call it at the top level of a test file. */
export function describeAdapter(subject: Subject): void {
  vi.setConfig({ maxConcurrency: harnessOf(subject).concurrency });
  const applicable = cases.filter((testCase) => applies(testCase, subject));
  const register = (testCase: Case) => {
    it.concurrent(`${nameLaw(testCase.law)}: ${testCase.title}`, () => runCase(testCase, subject), NO_TIMEOUT);
  };
  describe(suiteTitle(subject), () => {
    describe('untimed', () => applicable.filter(({ timed }) => !timed).forEach(register));
    describe('timed', () => applicable.filter(({ timed }) => timed).forEach(register));
  });
}

/** Says in every report what the adapter does not promise. */
export function suiteTitle({ name, capabilities, guarantees = {} }: Profile): string {
  const lacking = CAPABILITIES.filter((capability) => !capabilities.includes(capability));
  const declared = Object.entries(guarantees).map(([guarantee, value]) => `${guarantee}=${value}`);
  const notes = [lacking.length > 0 && `without ${lacking.join(', ')}`, declared.join(', ')].filter(Boolean);
  return notes.length > 0 ? `${name} (${notes.join('; ')})` : name;
}
