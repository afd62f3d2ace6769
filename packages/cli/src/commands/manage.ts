import { createInterface } from 'node:readline';
import type { Command } from 'commander';
import { counted } from '../output.ts';
import { backendCommand, withSession } from '../session.ts';

/** Adds `pause`, `resume` and `purge`. */
export function addManageCommands(program: Command): void {
  const switches = [
    ['pause', 'stop every consumer of a queue from claiming', true],
    ['resume', 'let the consumers of a paused queue claim again', false],
  ] as const;
  for (const [verb, description, paused] of switches) {
    backendCommand(program, `${verb} <queue>`, description).action((name: string, _flags: unknown, command: Command) =>
      withSession(command, async ({ queue, print }) => {
        await queue(name)[verb]();
        print({ queue: name, paused }, () => `${paused ? 'Paused' : 'Resumed'} ${name}`);
      }),
    );
  }

  backendCommand(program, 'purge <queue>', 'delete the ready and delayed messages of a queue, after asking')
    .option('--dead', 'delete its dead letters instead')
    .option('-y, --yes', 'do not ask')
    .action((name: string, flags: { dead?: boolean; yes?: boolean }, command: Command) =>
      withSession(command, async (session) => {
        const queue = session.queue(name);
        const noun = flags.dead ? 'dead letter' : 'message';
        if (!flags.yes) {
          const { ready, delayed, dead } = await queue.stats();
          const isSure = await confirm(
            `Delete ${counted(flags.dead ? dead : ready + delayed, noun)} from ${name} for good?`,
          );
          if (!isSure) throw new Error('Nothing was deleted. Answer y, or pass --yes');
        }
        const purged = await (flags.dead ? queue.dead : queue).purge();
        session.print({ purged }, () => `Deleted ${counted(purged, noun)} from ${name}`);
      }),
    );
}

/** No answer is a no. */
async function confirm(question: string): Promise<boolean> {
  process.stderr.write(`${question} [y/N] `);
  try {
    for await (const answer of createInterface({ input: process.stdin })) return /^y(es)?$/i.test(answer.trim());
    process.stderr.write('\n');
    return false;
  } finally {
    process.stdin.destroy();
  }
}
