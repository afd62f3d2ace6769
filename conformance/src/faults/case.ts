import type { Case } from '../case.ts';
import type { Plan, Rig } from './rig.ts';

/** A case with real processes and sockets. */
export interface FaultCase extends Case<Rig> {
  /** The workers' lease in milliseconds. Without one they keep every default. */
  readonly lease?: number | undefined;
  /** It takes from ten seconds to a few minutes. */
  readonly slow?: boolean;
  /** It kills the store or keeps the processor busy, so no other case runs beside it. */
  readonly alone?: boolean;
}

/** A quick case with a short lease, and a slow one that is the same with default settings. */
export function alsoWithDefaults(quick: FaultCase, takes: number): FaultCase[] {
  return [quick, { ...quick, title: `${quick.title}, with default settings`, lease: undefined, slow: true, takes }];
}

export function plans(count: number, plan: Plan = {}): Plan[] {
  return Array.from({ length: count }, () => plan);
}
