import { adapterCases } from './adapter/index.ts';
import type { Case } from './case.ts';
import { clientCases } from './client/index.ts';
import { modelCases } from './model/cases.ts';

/** Every case of the suite. */
export const cases: readonly Case[] = [...adapterCases, ...clientCases, ...modelCases];
