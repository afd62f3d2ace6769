import type { Case } from '../case.ts';
import { apartCases } from './apart.ts';
import { contractCases } from './contract.ts';
import { delayCases } from './delays.ts';
import { groupCases } from './groups.ts';
import { leaseCases } from './leases.ts';
import { lookupCases } from './lookup.ts';
import { orderCases } from './order.ts';
import { registryCases } from './registry.ts';
import { storingCases } from './storing.ts';
import { transactionCases } from './transactions.ts';
import { uniqueCases } from './unique.ts';
import { watchCases } from './watch.ts';

/** The cases that call the adapter directly, with no client in between. */
export const adapterCases: readonly Case[] = [
  storingCases,
  orderCases,
  delayCases,
  leaseCases,
  watchCases,
  apartCases,
  contractCases,
  uniqueCases,
  groupCases,
  lookupCases,
  registryCases,
  transactionCases,
]
  .flat()
  .map((testCase) => ({ ...testCase, title: `[adapter] ${testCase.title}` }));
