import { type Command, Option } from 'commander';
import { duration, integer, repeated } from '../flags.ts';
import { backendCommand } from '../session.ts';
import { supervise } from '../work/supervisor.ts';
import { type WorkFlags, work } from '../work/worker.ts';

const HELP = `
The module's default export is an object of handlers by queue name, or, with --queue, what client.consume takes.
It may also export "options" for connect, and "start(client, config)" to set up anything else.

The first SIGINT or SIGTERM stops gracefully, and the second at once.`;

export function addWorkCommand(program: Command): void {
  backendCommand(program, 'work <module>', "run a module's handlers until interrupted")
    .option('--queue <queue>', 'the queue to work; repeat it for several, most urgent first', repeated)
    .option('--concurrency <number>', 'handlers at once, for each consumer and process', integer(1))
    .option('--processes <number>', 'run this many processes, and restart any that dies', integer(1), 1)
    .option('--isolate', 'with --queue, run the handlers in child processes')
    .option('--stop-timeout <duration>', 'how long a graceful stop waits for handlers (default: 30s)', duration)
    .addOption(new Option('--supervised').hideHelp())
    .addHelpText('after', HELP)
    .action((module: string, flags: WorkFlags & { processes: number }, command: Command) =>
      flags.processes > 1 && !flags.supervised ? supervise(flags.processes) : work(module, flags, command),
    );
}
