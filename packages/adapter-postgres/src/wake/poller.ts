import { sleep, systemClock } from '@ackord/core';
import type { Database } from '../database.ts';
import { textArrayOf } from '../sql.ts';

const POLL_MS = 100;
const DEADLINE_MS = 5000;

/** Stands in for LISTEN behind a pooler: one query, for all the watched queues together, asks which have new rows. */
export async function pollForNews(
  database: Database,
  watched: () => string[],
  wake: (queue: string) => void,
  signal: AbortSignal,
): Promise<void> {
  let seen: string | undefined;
  while (!signal.aborted) {
    const queues = watched();
    if (queues.length > 0) {
      // A consumer's own claims report a store that is down.
      const [snapshot, changed] = await database
        .call<[string, string[]]>('news', [textArrayOf(queues), seen], AbortSignal.timeout(DEADLINE_MS))
        .catch(() => [undefined, []] as const);
      seen = snapshot;
      changed.forEach(wake);
    }
    await sleep(systemClock, POLL_MS, signal);
  }
}
