import { readdirSync } from 'node:fs';
import { type AdapterContext, FormatError, RefusedError } from '@ackord/core';
import type { Database } from './database.ts';
import { sqlState } from './failures.ts';
import { checkSchema, DEFAULT_SCHEMA } from './settings.ts';
import { readAsset } from './sql.ts';

export const SCHEMA_VERSION = 1;
const OLDEST_SERVER = 14;
/** SQL_ASCII converts nothing, so it keeps UTF-8 as it is. */
const ENCODINGS = ['UTF8', 'SQL_ASCII'];
const NOT_PERMITTED = '42501';

/** The SQL that creates Ackord's schema: one statement, which does nothing if the schema is already there. */
export function migrationSql(schema: string = DEFAULT_SCHEMA): string {
  const inFolder = (folder: string) =>
    readdirSync(new URL(`../assets/${folder}`, import.meta.url))
      .sort()
      .map((file) => `${folder}/${file}`);
  const objects = ['tables.sql', ...inFolder('steps'), ...inFolder('calls'), 'settings.sql'].map(readAsset).join('\n');
  const values: Record<string, string> = { schema: checkSchema(schema), version: `${SCHEMA_VERSION}`, objects };
  return readAsset('migrate.sql').replace(/\{\{(\w+)\}\}/g, (_, name: string) => values[name] as string);
}

/** Checks the server and the schema's version, and creates the schema if it is missing and that is allowed. */
export async function prepareSchema(database: Database, { migrate, signal }: AdapterContext): Promise<void> {
  const { schema } = database.settings;
  const text = `select current_setting('server_version_num'), current_setting('server_encoding'),
    current_setting('default_transaction_isolation'),
    (select tablename::text from pg_tables where schemaname = '${schema}' and tablename = 'schema_version')`;
  // Urgent, so that it runs on a connection of the adapter's own, which finds out whether there is a pooler.
  const [[serverVersion, encoding, isolation, table] = []] = await database.query({ text }, signal, true);

  const major = Math.floor(Number(serverVersion) / 10_000);
  if (major < OLDEST_SERVER) {
    throw new RefusedError(`Ackord needs PostgreSQL ${OLDEST_SERVER} or later, and the server is ${major}`);
  }
  if (!ENCODINGS.includes(encoding as string)) {
    throw new RefusedError(
      `The database's encoding is ${encoding}, which cannot hold every message. Use a UTF8 database`,
    );
  }
  database.setsIsolation = isolation !== 'read committed';

  if (!table) {
    const advice = 'Run "ackord migrate", or the SQL from migrationSql(), as a role that may create it';
    if (!migrate) throw new RefusedError(`The schema "${schema}" is not set up, and migrate is false. ${advice}`);
    await database
      .query({ text: `set transaction isolation level read committed; ${migrationSql(schema)}` }, signal)
      .catch(explainDenial(`The schema "${schema}" is not set up, and this role may not create it. ${advice}`));
  }

  const [[version] = []] = await database
    .query({ text: `select max(version)::text from "${schema}".schema_version` }, signal)
    .catch(explainDenial(`This role may not use the schema "${schema}". Grant it the rights in docs/postgres.md`));
  if (Number(version) !== SCHEMA_VERSION) {
    throw new FormatError(
      `The schema "${schema}" has version ${version}, and this release of Ackord reads version ${SCHEMA_VERSION}. Upgrade Ackord`,
    );
  }
}

function explainDenial(explanation: string): (error: Error) => never {
  return (error) => {
    const cause = error.cause as Error;
    throw sqlState(cause) === NOT_PERMITTED ? new RefusedError(`${explanation} (${cause.message})`, { cause }) : error;
  };
}
