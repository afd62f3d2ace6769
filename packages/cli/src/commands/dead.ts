import {
  type DeadLetter,
  type DeadSummary,
  formatDuration,
  isInDeadGroup,
  type Queue,
  summarizeDead,
  UsageError,
} from '@ackord/core';
import { type Command, Option } from 'commander';
import { integer, repeated } from '../flags.ts';
import { counted, plain, table } from '../output.ts';
import { Progress } from '../progress.ts';
import { backendCommand, withSession } from '../session.ts';

const REASONS = ['exhausted', 'permanent', 'expired', 'invalid', 'unreadable', 'poison'];
const GROUPS_SHOWN = 30;

interface Filters {
  error?: string;
  reason?: string;
  type?: string;
  id?: string[];
  limit?: number;
}

/** Adds `dead` and `redrive`, which choose letters in the same way. */
export function addDeadCommands(program: Command): void {
  withFilters(backendCommand(program, 'dead <queue>', 'group the dead letters of a queue by their error')).action(
    (name: string, filters: Filters, command: Command) =>
      withSession(command, async ({ queue, print }) => {
        const summary = await summarize(queue(name), filters);
        print(summary, () => `${counted(summary.total, 'dead letter')} in ${name}${describe(summary)}`);
      }),
  );

  withFilters(backendCommand(program, 'redrive <queue>', 'send dead letters back to their queue, with fresh attempts'))
    .option('--dry-run', 'show what would be sent back, and change nothing')
    .addHelpText('after', '\nExample:\n  ackord redrive emails --error "connection refused" --dry-run')
    .action((name: string, flags: Filters & { dryRun?: boolean }, command: Command) =>
      withSession(command, async ({ queue, print }) => {
        if (flags.dryRun) {
          const summary = await summarize(queue(name), flags);
          const text = () => `Would redrive ${counted(summary.total, 'dead letter')} to ${name}${describe(summary)}`;
          return print({ dryRun: true, redriven: 0, ...summary }, text);
        }
        const redriven = await Progress.during('Redriving', (progress) =>
          queue(name).dead.redrive({
            where: matcher(flags),
            limit: flags.limit,
            onProgress: ({ redriven, seen, total }) => progress.show(redriven, seen / total),
          }),
        );
        print({ redriven }, () => `Redrove ${counted(redriven, 'dead letter')} to ${name}`);
      }),
    );
}

function withFilters(command: Command): Command {
  return command
    .option('--error <text>', 'only those whose error contains this text, has this code, or is this row of `dead`')
    .addOption(new Option('--reason <reason>', 'only those that died this way').choices(REASONS))
    .option('--type <type>', 'only those of this type or its subtypes')
    .option('--id <id>', 'only this one (repeatable)', repeated)
    .option('--limit <number>', 'at most this many, oldest first', integer(1));
}

function matcher({ error: text, reason, type, id }: Filters): ((letter: DeadLetter) => boolean) | undefined {
  // An unset shell variable must not widen a redrive to everything.
  if (text === '') throw new UsageError('--error is empty');
  if ([text, reason, type, id].every((filter) => filter === undefined)) return undefined;
  const ids = id && new Set(id.map((each) => each.toLowerCase()));
  const hasError = (letter: DeadLetter, wanted: string) => {
    const { error, reason } = letter.failure;
    if (!error) return false;
    const isNamed = `${error.name}: ${error.message}`.includes(wanted) || wanted === error.code?.toString();
    return isNamed || isInDeadGroup(letter, `~ ${reason} ${wanted}`);
  };
  return (letter) =>
    (!ids || ids.has(letter.id)) &&
    (reason === undefined || letter.failure.reason === reason) &&
    (type === undefined || letter.type === type || letter.type?.startsWith(`${type}/`) === true) &&
    (text === undefined || hasError(letter, text));
}

async function summarize(queue: Queue, filters: Filters): Promise<DeadSummary> {
  const where = matcher(filters);
  const { dead } = await queue.stats();
  async function* chosen(progress: Progress) {
    let [seen, taken] = [0, 0];
    for await (const letter of queue.dead.list()) {
      progress.show(++seen, seen / dead);
      if (where && !where(letter)) continue;
      yield letter;
      if (++taken === filters.limit) return;
    }
  }
  return Progress.during('Reading', (progress) => summarizeDead(chosen(progress)));
}

function describe({ total, groups }: DeadSummary): string {
  if (total === 0) return '';
  const shown = groups.slice(0, GROUPS_SHOWN);
  const rows = shown.map(({ count, reason, types, lastAt, error }) => {
    const last = `${formatDuration(Math.max(0, Date.now() - lastAt.getTime()))} ago`;
    return [count, reason, plain(types.map((type) => type ?? '-').join(', '), 40), last, error];
  });
  const rest = total - shown.reduce((sum, group) => sum + group.count, 0);
  const more = rest > 0 ? `\nand ${counted(rest, 'letter')} with other errors` : '';
  return `\n\n${table(['COUNT', 'REASON', 'TYPES', 'LAST', 'ERROR'], rows)}${more}`;
}
