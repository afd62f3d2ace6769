import { connect, type MoveResult, type Queue, sleep, systemClock, UsageError } from '@ackord/core';
import type { Command } from 'commander';
import { counted, EXIT } from '../output.ts';
import { Progress } from '../progress.ts';
import { backendCommand, interruption, withSession } from '../session.ts';

const FOLLOW_PAUSE = 250;

interface MoveFlags {
  to: string;
  toQueue?: string;
  follow?: boolean;
}

export function addMoveCommand(program: Command): void {
  backendCommand(program, 'move <queue>', "move a queue's ready, delayed and dead messages to another backend")
    .requiredOption('--to <url>', 'the backend to move them to')
    .option('--to-queue <queue>', 'the name of the queue there (default: the same)')
    .option('--follow', 'keep moving what arrives, until interrupted')
    .addHelpText('after', '\nAn interrupted move loses nothing: run it again.')
    .action((name: string, { to, toQueue = name, follow }: MoveFlags, command: Command) =>
      withSession(command, async ({ client, config, print }) => {
        const from = (Object.hasOwn(config.queues, name) && config.queues[name]?.url) || config.url;
        if (to === from && toQueue === name) throw new UsageError(`${name} is already on that backend`);
        const namespace = /[?&]namespace=/.test(to) ? undefined : config.namespace;
        const target = await connect({ url: to, namespace, migrate: config.migrate });
        try {
          if (target.backend === 'memory')
            throw new UsageError('A memory backend would lose them when this command ends');
          const result = await move(client.queue(name), target.queue(toQueue), follow === true);
          const { moved, dead, left } = result;
          const done = `Moved ${counted(moved, 'message')} and ${counted(dead, 'dead letter')} to ${target.backend}.`;
          const rest = ` ${counted(left, 'message')} left: stop the queue's consumers and producers, and run this again.`;
          print(result, () => (left > 0 ? done + rest : done));
          if (left > 0) process.exitCode = EXIT.failed;
        } finally {
          await target.close();
        }
      }),
    );
}

function move(source: Queue, target: Queue, follow: boolean): Promise<MoveResult> {
  const signal = interruption();
  return Progress.during('Moving', async (progress) => {
    const { ready, delayed, active, dead } = await source.stats();
    let total = { moved: 0, dead: 0, left: 0 };
    for (;;) {
      const round = await source.moveTo(target, {
        signal,
        onProgress: (sofar) => {
          const count = total.moved + total.dead + sofar.moved + sofar.dead;
          progress.show(count, follow ? undefined : count / (ready + delayed + active + dead));
        },
      });
      total = { moved: total.moved + round.moved, dead: total.dead + round.dead, left: round.left };
      if (!follow || signal.aborted) return total;
      if (round.moved + round.dead === 0) await sleep(systemClock, FOLLOW_PAUSE, signal);
    }
  });
}
