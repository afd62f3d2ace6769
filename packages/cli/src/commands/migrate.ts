import { UsageError } from '@ackord/core';
import type { Command } from 'commander';
import { toJson } from '../output.ts';
import { backendCommand, type CommonFlags, configOf, type Session, withSession } from '../session.ts';

export function addMigrateCommand(program: Command): void {
  backendCommand(program, 'migrate', 'create or upgrade what the store needs, or print the SQL for it')
    .option('--print', "print PostgreSQL's SQL for your own migration tool, and connect to nothing")
    .action((flags: { print?: boolean }, command: Command) =>
      flags.print ? printSql(command) : withSession(command, report, { migrate: true }),
    );
}

async function report({ client: { backend }, print }: Session): Promise<void> {
  print({ backend, migrated: true }, () => `The ${backend} store is up to date.`);
}

async function printSql(command: Command): Promise<void> {
  const { url = 'postgres:' } = await configOf(command);
  if (!/^postgres(ql)?:/i.test(url)) throw new UsageError('Only PostgreSQL has SQL to print');
  const { migrationSql } = await import('@ackord/adapter-postgres');
  const sql = migrationSql(new URLSearchParams(url.split('?')[1]).get('schema') ?? undefined);
  console.log(command.optsWithGlobals<CommonFlags>().json ? toJson({ sql }) : sql);
}
