import type { Capability } from '@ackord/core';
import type { Trial } from './harness/trial.ts';
import type { Law } from './laws.ts';
import type { Profile } from './subject.ts';

/** One check, as data that any test runner can run through `runCase`. */
export interface Case<In = Trial> {
  readonly law: Law;
  /** What must hold, as a sentence. */
  readonly title: string;
  /** It applies to adapters that have all of these. */
  readonly needs?: readonly Capability[];
  /** It applies to adapters that do not have this. */
  readonly lacks?: Capability;
  /** It depends on being on time, so it runs apart from the cases that keep the processor busy. */
  readonly timed?: boolean;
  /** Milliseconds that it spends waiting on purpose, on top of the usual deadline. */
  readonly takes?: number;
  run(trial: In): Promise<void>;
}

/** Whether a case is for an adapter with these capabilities. */
export function applies({ needs = [], lacks }: Case<never>, { capabilities }: Profile): boolean {
  return needs.every((need) => capabilities.includes(need)) && !(lacks && capabilities.includes(lacks));
}

/** Gives cases the law and the needs that they share. */
export function casesOf(shared: Pick<Case, 'law' | 'needs'>, cases: readonly Omit<Case, 'law'>[]): Case[] {
  return cases.map((own) => ({ ...shared, ...own, needs: [...(shared.needs ?? []), ...(own.needs ?? [])] }));
}
