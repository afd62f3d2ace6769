import type { AdapterFactory } from '@ackord/core';
import type { Pool } from 'pg';
import { open } from './adapter.ts';
import { type PostgresOptions, readSettings } from './settings.ts';

export { migrationSql } from './schema.ts';
export type { PostgresOptions } from './settings.ts';

/** A factory for `connect({ adapter })`, from a URL, options, or the application's own pool, which is left open. */
export function postgres(source: string | Pool | PostgresOptions): AdapterFactory {
  const settings = readSettings(source);
  return (context) => open(settings, context);
}

/** Opens a `postgres:` or `postgresql:` URL. */
export const openAdapter: AdapterFactory = (context) => open(readSettings(context.url), context);
