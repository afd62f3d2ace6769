import { sleep } from '../clock.ts';
import type { Attempt } from '../consumer/attempt.ts';
import type { Runtime } from '../runtime.ts';
import type { Hold } from '../store/hold.ts';
import { type Alibi, isPastExcusing, isPoison, isSuspect, subjectOf } from './lapses.ts';
import type { Solitude } from './solitude.ts';

/** One fault can catch thousands of quick handlers. They get alibis only as suspects, which come one at a time. */
const QUICK_HANDLER = 100;
/** How long the last holder gets to come back with an alibi: as long as workers take to resume after an outage. */
const LAST_WORD = 3000;

function testify(runtime: Runtime, hold: Hold, word: Alibi[3]): Promise<void> {
  const { store } = hold.holder;
  return runtime.alibisOf(store).add([store.now(), subjectOf(hold), hold.record.lapses, word]);
}

/** For a message that was started, and whose hold then ended with no outcome confirmed. */
export function vouchFor({ workplace, hold, startedAt }: Attempt, workedMs: number): void {
  const { holder } = hold;
  if (!holder.store.capabilities.lapses || hold.isPoison || (workedMs < QUICK_HANDLER && !isSuspect(hold))) return;
  // A handler that blocks the event loop past its lease would do so again each time.
  if (!workplace.loop.wasBlockedAfter(startedAt)) void testify(workplace.runtime, hold, 'lived');
}

async function convict(runtime: Runtime, suspect: Hold): Promise<boolean> {
  if (isPastExcusing(suspect)) return true;
  const { store, lease } = suspect.holder;
  const judge = () => isPoison(suspect, () => runtime.alibisOf(store).read());
  if (!(await judge())) return false;
  await sleep(store.clock, Math.min(lease, LAST_WORD), store.closed);
  return suspect.state === 'held' && judge();
}

/** Resolves when a suspect has been found to be poison, or has its process to itself, or is no longer held. */
export async function examine(runtime: Runtime, solitude: Solitude, suspect: Hold): Promise<void> {
  const { store } = suspect.holder;
  solitude.isolate(suspect);
  try {
    suspect.isPoison = await convict(runtime, suspect);
  } catch (error) {
    // In doubt it runs once more.
    if (!store.closed.aborted) runtime.events.report(error);
  }
  if (suspect.isPoison || suspect.state !== 'held') return;
  const isBesideOthers = solitude.isAnyWorking;
  if (isBesideOthers) void testify(runtime, suspect, 'waiting');
  await solitude.alone(suspect);
  if (isBesideOthers && suspect.state === 'held') await testify(runtime, suspect, 'started');
}
