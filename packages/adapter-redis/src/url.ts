import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { describeError, UsageError } from '@ackord/core';
import type { RedisOptions } from 'ioredis';

export interface Host {
  readonly host: string;
  readonly port: number;
}

/** What a URL says. */
export interface UrlSettings {
  readonly options: RedisOptions;
  /** Present for a cluster. */
  readonly seeds?: Host[];
  readonly replicas?: number;
  readonly replicaTimeout?: number;
}

/** `URL` cannot read several hosts, so it gets them one at a time. */
const PARTS = /^redis(s?)(?:\+(cluster|sentinel))?:\/\/(?:([^/?#]*)@)?([^/?#]*)(?:\/([^?#]*))?(?:\?([^#]*))?$/i;
const TLS_FILES = ['ca', 'cert', 'key'] as const;
const NUMBERS = ['db', 'family', 'replicas', 'replicaTimeout'] as const;
const SENTINEL_TEXTS = ['name', 'sentinelUsername', 'sentinelPassword'] as const;

/** No error quotes the URL, since a malformed one may have its password anywhere. */
const invalid = (problem: string, cause?: unknown) => new UsageError(`The Redis URL ${problem}`, { cause });

export function parseUrl(url: string): UrlSettings {
  const parts = PARTS.exec(url.trim());
  if (!parts) {
    throw invalid(
      'must look like redis://user:password@host:6379/0, or use rediss:, redis+cluster: or redis+sentinel:',
    );
  }
  const [, secure, topology = '', userInfo, hostList = '', path = '', search] = parts;
  const kind = topology.toLowerCase();
  const hosts = hostList.split(',').map((host) => parseHost(host, kind === 'sentinel' ? 26379 : 6379));
  const query = new URLSearchParams(search);
  const known: string[] = ['tls', ...TLS_FILES, ...NUMBERS, ...(kind === 'sentinel' ? SENTINEL_TEXTS : [])];
  for (const name of query.keys()) {
    if (name.includes('@')) throw invalid('has an "@" after its "?". In a password, escape / ? and #');
    if (!known.includes(name)) throw invalid(`has the unknown parameter "${name}". It can have ${known.join(', ')}`);
  }

  const segments = path.split('/').filter(Boolean).map(decode);
  const name = kind === 'sentinel' ? (query.get('name') ?? segments.shift()) : undefined;
  if (segments.length > 0) query.set('db', segments.join('/'));
  const { replicas, replicaTimeout, ...numbers } = parseNumbers(query);
  const tls = parseTls(query, Boolean(secure));
  const options: RedisOptions = { ...parseUserInfo(userInfo), ...numbers, ...(tls && { tls }) };
  const waiting = { replicas, replicaTimeout };

  if (kind === 'cluster') {
    if (options.db) throw invalid('names a database, but a cluster has only database 0');
    return { options, seeds: hosts, ...waiting };
  }
  if (kind === 'sentinel') {
    if (!name) throw invalid("needs the primary's name, as in redis+sentinel://a:26379,b:26379/mymaster");
    const sentinelUsername = query.get('sentinelUsername') ?? undefined;
    const sentinelPassword = query.get('sentinelPassword') ?? undefined;
    const sentinel = { sentinels: hosts, name, sentinelUsername, sentinelPassword };
    return { options: { ...options, ...sentinel }, ...waiting };
  }
  const [server, another] = hosts as [Host, Host?];
  if (another) throw invalid('has several hosts, which needs redis+cluster: or redis+sentinel:');
  // Hosted servers often choose their certificate by this name, which Node does not send unasked.
  if (tls && !isIP(server.host)) tls.servername = server.host;
  return { options: { ...options, ...server }, ...waiting };
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw invalid('has a "%" that starts no escape. Write it as %25');
  }
}

function parseHost(text: string, defaultPort: number): Host {
  const url = URL.canParse(`redis://${text}`) ? new URL(`redis://${text}`) : undefined;
  if (!url?.hostname) throw invalid('has a missing or malformed host or port. In a password, escape / ? and #');
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: url.port ? Number(url.port) : defaultPort };
}

function parseUserInfo(userInfo = ''): RedisOptions {
  const [username, ...rest] = userInfo.split(':').map(decode);
  const password = rest.join(':');
  return { ...(username && { username }), ...((username || password) && { password }) };
}

function parseNumbers(query: URLSearchParams) {
  const numbers: { [Name in (typeof NUMBERS)[number]]?: number } = {};
  for (const name of NUMBERS) {
    const text = query.get(name);
    if (text === null) continue;
    if (!/^\d{1,9}$/.test(text)) throw invalid(`needs a whole number as its ${name === 'db' ? 'database' : name}`);
    numbers[name] = Number(text);
  }
  return numbers;
}

function parseTls(query: URLSearchParams, secure: boolean): ConnectionOptions | undefined {
  const flag = query.get('tls');
  if (flag !== null && flag !== 'true') throw invalid('can have only tls=true. Leave it out for no TLS');
  const files = TLS_FILES.filter((name) => query.has(name));
  if (!secure && !flag && files.length === 0) return undefined;
  const tls: ConnectionOptions = {};
  for (const name of files) {
    try {
      tls[name] = readFileSync(query.get(name) as string);
    } catch (error) {
      throw invalid(`names a ${name} file that cannot be read: ${describeError(error)}`, error);
    }
  }
  return tls;
}
