import { UsageError } from '@ackord/core';
import type { ClientConfig, Pool } from 'pg';

/** The options of `postgres()`. Give `url`, `connection` or both, or else `pool`. */
export interface PostgresOptions {
  /** A `postgres:` URL. */
  readonly url?: string | undefined;
  /** Settings for pg's `Client`, such as `ssl`, or a `password` function. */
  readonly connection?: ClientConfig | undefined;
  /** The application's own pool, which is left open. */
  readonly pool?: Pool | undefined;
  /** The schema that holds Ackord's tables and functions. Default `ackord`. */
  readonly schema?: string | undefined;
  /** The most connections for sends, claims and other calls. Default 8, or 2 beside a `pool` that has none free. */
  readonly maxConnections?: number | undefined;
  /** The most transactional handlers that run at once. Default 10, or half of `pool`. */
  readonly maxTransactions?: number | undefined;
}

export interface Settings {
  readonly connection: ClientConfig;
  readonly pool: Pool | undefined;
  readonly schema: string;
  readonly maxConnections: number;
  readonly maxTransactions: number;
  /** The URL says that a pooler stands before the server. One is also noticed without this. */
  readonly pooled: boolean;
}

export const DEFAULT_SCHEMA = 'ackord';

/** The URL parameters that pg acts on. */
const DRIVER_PARAMETERS = new Set([
  ...['host', 'port', 'user', 'password', 'options', 'application_name', 'fallback_application_name'],
  ...['ssl', 'sslmode', 'sslcert', 'sslkey', 'sslrootcert', 'sslnegotiation', 'uselibpqcompat'],
  ...['statement_timeout', 'lock_timeout', 'idle_in_transaction_session_timeout', 'query_timeout'],
]);
const OWN_PARAMETERS = [
  'schema',
  'maxConnections',
  'maxTransactions',
  'pgbouncer',
  'channel_binding',
  'connect_timeout',
];

export function readSettings(source: unknown): Settings {
  const { url, connection, pool, schema, maxConnections, maxTransactions, ...unknown } = optionsOf(source);
  const [stray] = Object.keys(unknown);
  if (stray !== undefined) {
    throw new UsageError(`"${stray}" is not an option of postgres(); pg's own settings go in "connection"`);
  }
  if (pool !== undefined && !isPool(pool)) throw new UsageError('The "pool" of postgres() must be a pg Pool');
  if ((pool === undefined) === (url === undefined && connection === undefined)) {
    throw new UsageError('postgres() needs either a "url" or "connection", or a "pool"');
  }

  const { address, own } = splitUrl(url);
  const timeout = own.has('connect_timeout') ? count('connect_timeout', own.get('connect_timeout')) * 1000 : undefined;
  return {
    connection: {
      fallback_application_name: 'ackord',
      keepAlive: true,
      keepAliveInitialDelayMillis: 30_000,
      ...(address && { connectionString: address }),
      ...(timeout && { connectionTimeoutMillis: timeout }),
      ...(own.has('channel_binding') && { enableChannelBinding: own.get('channel_binding') !== 'disable' }),
      ...connection,
    },
    pool,
    schema: checkSchema(schema ?? own.get('schema') ?? DEFAULT_SCHEMA),
    maxConnections: count('maxConnections', maxConnections ?? own.get('maxConnections') ?? (pool ? 2 : 8)),
    maxTransactions: count(
      'maxTransactions',
      maxTransactions ?? own.get('maxTransactions') ?? (pool ? Math.ceil((pool.options.max - 1) / 2) || 1 : 10),
    ),
    pooled: own.get('pgbouncer') === 'true',
  };
}

/** The name is written into SQL between quotes, which this alphabet makes safe. */
export function checkSchema(schema: unknown): string {
  if (typeof schema === 'string' && /^(?!pg_)[\w-]{1,63}$/.test(schema)) return schema;
  throw new UsageError('"schema" must be 1 to 63 letters, digits and "_ -", and must not start with "pg_"');
}

function optionsOf(source: unknown): PostgresOptions {
  if (typeof source === 'string') return { url: source };
  if (isPool(source)) return { pool: source };
  if (typeof source === 'object' && source !== null && !('query' in source)) return source;
  throw new UsageError('postgres() takes a URL, a pg Pool (not a single Client) or options');
}

function isPool(value: unknown): value is Pool {
  return typeof value === 'object' && value !== null && 'totalCount' in value && 'options' in value;
}

/** Takes the adapter's parameters out of a URL. The rest is left as written, since pg reads forms that `URL` refuses. */
function splitUrl(url: unknown): { address?: string; own: Map<string, string> } {
  const own = new Map<string, string>();
  if (url === undefined) return { own };
  const [, start, query] = (typeof url === 'string' && /^(postgres(?:ql)?:\/\/[^?]*)\??(.*)$/is.exec(url.trim())) || [];
  if (start === undefined) throw new UsageError('A PostgreSQL URL must start with postgres:// or postgresql://');
  // Otherwise the tail of such a password would be named below as a parameter.
  if (/^[^=]*@/.test(query ?? '')) throw new UsageError('A "?" in the password of a URL must be written as %3F');

  const others = new URLSearchParams();
  for (const [name, value] of new URLSearchParams(query)) {
    if (OWN_PARAMETERS.includes(name)) own.set(name, value);
    else if (DRIVER_PARAMETERS.has(name)) others.set(name, value);
    else if (name === 'namespace')
      throw new UsageError('With postgres(), give "namespace" to connect(), not in the URL');
    else throw new UsageError(`"${name}" is not a known parameter of a postgres: URL`);
  }
  return { address: others.size > 0 ? `${start}?${others}` : start, own };
}

function count(name: string, given: unknown): number {
  const value = typeof given === 'string' ? Number(given) : given;
  if (typeof value === 'number' && Number.isInteger(value) && value >= 1) return value;
  throw new UsageError(`"${name}" must be a whole number, at least 1`);
}
