import { formatDuration, type QueueStats, sleep, systemClock } from '@ackord/core';
import type { Command } from 'commander';
import { table } from '../output.ts';
import { backendCommand, interruption, type Session, withSession } from '../session.ts';

const WATCH_INTERVAL = 1000;
const QUEUES_AT_ONCE = 32;

type Row = readonly [name: string, stats: QueueStats & { readonly paused?: true }];

export function addStatsCommand(program: Command): void {
  backendCommand(program, 'stats [queue]', 'count the messages of a queue, or of all')
    .option('--watch', 'count again every second, until interrupted')
    .action((queue: string | undefined, flags: { watch?: boolean }, command: Command) =>
      withSession(command, async (session) => {
        const signal = flags.watch ? interruption() : undefined;
        do {
          const rows = await count(session, queue === undefined ? await session.client.queues() : [queue]);
          if (signal && !session.asJson) console.clear();
          session.print(Object.fromEntries(rows), () => describe(rows));
          if (signal) await sleep(systemClock, WATCH_INTERVAL, signal);
        } while (signal && !signal.aborted);
      }),
    );
}

async function count(session: Session, names: readonly string[]): Promise<Row[]> {
  const countOne = async (name: string): Promise<Row> => {
    const queue = session.queue(name);
    const [stats, isPaused] = await Promise.all([queue.stats(), queue.capabilities.registry && queue.isPaused()]);
    return [name, isPaused ? { ...stats, paused: true } : stats];
  };
  const rows: Row[] = [];
  while (rows.length < names.length) {
    rows.push(...(await Promise.all(names.slice(rows.length, rows.length + QUEUES_AT_ONCE).map(countOne))));
  }
  return rows;
}

function describe(rows: readonly Row[]): string {
  if (rows.length === 0) return 'No queue has messages.';
  const cells = rows.map(([name, { ready, delayed, active, dead, oldestReadyMs, paused }]) => {
    const oldest = oldestReadyMs === undefined ? '' : formatDuration(oldestReadyMs);
    return [paused ? `${name} (paused)` : name, ready, delayed, active, dead, oldest];
  });
  return table(['QUEUE', 'READY', 'DELAYED', 'ACTIVE', 'DEAD', 'OLDEST'], cells);
}
