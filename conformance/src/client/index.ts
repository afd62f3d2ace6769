import type { Case } from '../case.ts';
import { batchCases } from './batches.ts';
import { capabilityCases } from './capabilities.ts';
import { consumingCases } from './consuming.ts';
import { deadLetterCases } from './dead-letters.ts';
import { delayCases } from './delays.ts';
import { deliveryCases } from './delivery.ts';
import { intactCases } from './intact.ts';
import { isolationCases } from './isolation.ts';
import { keyCases } from './keys.ts';
import { leaseCases } from './leases.ts';
import { lookupCases } from './lookup.ts';
import { movingCases } from './moving.ts';
import { paceCases } from './pace.ts';
import { poisonCases } from './poison.ts';
import { rateLimitCases } from './rate-limits.ts';
import { retryCases } from './retries.ts';
import { scheduleCases } from './schedules.ts';
import { sendingCases } from './sending.ts';
import { topicCases } from './topics.ts';
import { transactionCases } from './transactions.ts';

/** The cases that use the adapter as an application does, through `connect`. */
export const clientCases: readonly Case[] = [
  sendingCases,
  deliveryCases,
  intactCases,
  delayCases,
  leaseCases,
  poisonCases,
  retryCases,
  deadLetterCases,
  paceCases,
  keyCases,
  transactionCases,
  capabilityCases,
  consumingCases,
  movingCases,
  lookupCases,
  scheduleCases,
  topicCases,
  rateLimitCases,
  batchCases,
  isolationCases,
]
  .flat()
  .map((testCase) => ({ ...testCase, title: `[client] ${testCase.title}` }));
