import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { addDashboardCommand } from './commands/dashboard.ts';
import { addDeadCommands } from './commands/dead.ts';
import { addDoctorCommand } from './commands/doctor.ts';
import { addKestrelCommand } from './commands/kestrel.ts';
import { addManageCommands } from './commands/manage.ts';
import { addMigrateCommand } from './commands/migrate.ts';
import { addMoveCommand } from './commands/move.ts';
import { addPeekCommand } from './commands/peek.ts';
import { addSendCommand } from './commands/send.ts';
import { addStatsCommand } from './commands/stats.ts';
import { addWorkCommand } from './commands/work.ts';
import { EXIT, printFailure } from './output.ts';

const COMMANDS = [
  addSendCommand,
  addWorkCommand,
  addStatsCommand,
  addPeekCommand,
  addDeadCommands,
  addManageCommands,
  addMoveCommand,
  addMigrateCommand,
  addDoctorCommand,
  addDashboardCommand,
  addKestrelCommand,
];

/** Runs the `ackord` command, and sets the exit code. */
export async function run(argv: readonly string[]): Promise<void> {
  const { version } = JSON.parse(readFileSync(new URL('../../../package.json', import.meta.url), 'utf8'));
  const program = new Command('ackord')
    .description('Send, work, inspect and move the queues of any Ackord backend.')
    .version(version)
    .option('--url <url>', 'the backend, such as redis://localhost (default: ACKORD_URL)')
    .option('--json', 'print JSON')
    .configureHelp({ showGlobalOptions: true })
    .addHelpText('after', '\nExit codes: 0 done, 1 failed or not finished, 2 wrong usage or input.')
    .exitOverride();
  for (const add of COMMANDS) add(program);
  try {
    await program.parseAsync(argv);
  } catch (error) {
    // Commander has printed its own.
    if (!(error instanceof CommanderError)) process.exitCode = printFailure(error, program.opts().json);
    else if (error.exitCode !== 0) process.exitCode = error.code === 'commander.error' ? EXIT.failed : EXIT.usage;
  }
}
