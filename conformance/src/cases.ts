import { adapterCases } from './adapter/index.ts';
import type { Case } from './case.ts';
import { clientCases } from './client/index.ts';
import { modelCases } from './model/cases.ts';

/** Every case of the suite. */
export const cases: readonly Case[] = [
  // The model mostly waits, and takes longest, so it starts first among the timed cases.
  ...modelCases.map((testCase) => ({ ...testCase, timed: true })),
  ...adapterCases,
  ...clientCases,
];
