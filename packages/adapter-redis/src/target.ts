import type { ConnectionOptions } from 'node:tls';
import { UsageError } from '@ackord/core';
import { Cluster, type ClusterNode, type ClusterOptions, Redis, type RedisOptions } from 'ioredis';
import { parseUrl } from './url.ts';

export type Client = Redis | Cluster;

/** Where Redis is, given by `url`, by `client` or by the options of ioredis, and how durable a write must be. */
export interface RedisAdapterOptions extends RedisOptions {
  /** Options of ioredis given beside it, such as `tls`, win over what it says. */
  readonly url?: string | undefined;
  /** The application's own client. The adapter connects with its address and credentials, and leaves it as it is. */
  readonly client?: Client | undefined;
  /** How many replicas must have a send or an ack before it counts as stored. 0 unless set. */
  readonly replicas?: number | undefined;
  /** How long one call waits for those replicas, in milliseconds. 2,000 unless set. */
  readonly replicaTimeout?: number | undefined;
}

export type RedisSource = string | Client | RedisAdapterOptions;

/** A server or a cluster to connect to. */
export interface Target {
  /** For error messages. */
  readonly address: string;
  readonly isCluster: boolean;
  readonly keyPrefix: string;
  readonly replicas: number;
  readonly replicaTimeout: number;
  /** A client that is not connected yet. */
  createClient(): Client;
}

/**
 * The core retries, and must know whether a call may have taken effect. So ioredis may not queue, replay, reconnect or
 * time out by itself, and its replies have one shape, whatever the application chose for its own client.
 */
const ONE_TRY = {
  lazyConnect: true,
  retryStrategy: null,
  reconnectOnError: null,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  enableOfflineQueue: true,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  connectTimeout: 3000,
  protocol: 2,
  replyMapping: 'legacy',
  stringNumbers: false,
  keyPrefix: '',
  monitor: false,
  disableClientInfo: true,
  maintNotifications: 'disabled',
  himportFieldsets: undefined,
  scripts: undefined,
} satisfies RedisOptions;

const SENTINEL = {
  role: 'master',
  failoverDetector: true,
  sentinelRetryStrategy: () => null,
  sentinelReconnectStrategy: () => 2000,
  sentinelCommandTimeout: 1500,
} satisfies RedisOptions;

/** Redirections are followed, since they come before a command runs. */
const CLUSTER = {
  lazyConnect: true,
  clusterRetryStrategy: null,
  clusterNodeRetryStrategy: null,
  retryDelayOnFailover: 0,
  retryDelayOnClusterDown: 0,
  retryDelayOnTryAgain: 25,
  maxRedirections: 16,
  enableOfflineQueue: true,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  scaleReads: 'master',
  shardedSubscribers: false,
  keyPrefix: '',
  himportFieldsets: undefined,
  scripts: undefined,
} satisfies ClusterOptions;

/** The options of ioredis that its list of defaults leaves out. */
const FURTHER_OPTIONS = `path tls Connector sentinelTLS sentinelUsername sentinelPassword preferredSlaves
  sentinelCommandTimeout blockingTimeout showFriendlyErrorStack`.split(/\s+/);

function isOption(name: string): boolean {
  return name in new Redis({ lazyConnect: true }).options || name in ONE_TRY || FURTHER_OPTIONS.includes(name);
}

/** By shape, since the application may have another copy of ioredis. */
function isClient(value: unknown): value is Client {
  const client = value as Partial<Redis> | undefined;
  return typeof client?.sendCommand === 'function' && typeof client.defineCommand === 'function';
}

export function targetOf(source: RedisSource): Target {
  const given = typeof source === 'string' ? { url: source } : isClient(source) ? { client: source } : source;
  if (typeof given !== 'object' || given === null || 'sendCommand' in given) {
    throw new UsageError('redis() takes a URL, an ioredis Redis or Cluster, or an object of options');
  }
  const { url, client, replicas, replicaTimeout, ...options }: RedisAdapterOptions = given;
  for (const name of Object.keys(options)) {
    if (!isOption(name)) throw new UsageError(`redis() has no option "${name}"`);
  }
  const fromUrl = url === undefined ? undefined : parseUrl(url);
  const waiting = {
    replicas: wholeNumber('replicas', replicas ?? fromUrl?.replicas ?? 0, 0, 100),
    replicaTimeout: wholeNumber('replicaTimeout', replicaTimeout ?? fromUrl?.replicaTimeout ?? 2000, 1, 4000),
  };
  if (client !== undefined) {
    if (!isClient(client)) throw new UsageError('The client given to redis() must be an ioredis Redis or Cluster');
    if (fromUrl) throw new UsageError('redis() takes a url or a client, not both');
    return { ...likeClient(client, options), ...waiting };
  }
  if (!(fromUrl || options.host || options.port || options.path || options.sentinels)) {
    throw new UsageError('redis() needs a url, a client, or a host, port, path or sentinels');
  }
  const merged = { ...fromUrl?.options, ...options };
  if (!fromUrl?.seeds) {
    // Without these, ioredis would ignore `tls` when it has sentinels.
    const tlsThroughout = {
      enableTLSForSentinelMode: Boolean(merged.tls),
      sentinelTLS: merged.tls as ConnectionOptions,
    };
    return { ...server({ ...tlsThroughout, ...merged }), ...waiting };
  }
  // A certificate names its host, so the name must not be replaced by its address.
  const dnsLookup: ClusterOptions['dnsLookup'] = (host, callback) => callback(null, host);
  return { ...cluster(fromUrl.seeds, { natMap: merged.natMap, dnsLookup }, merged), ...waiting };
}

function wholeNumber(name: string, value: number, least: number, most: number): number {
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new UsageError(`The Redis option ${name} must be a whole number from ${least} to ${most}`);
}

function likeClient(client: Client, overrides: RedisOptions) {
  if (!client.isCluster) {
    const { options, condition } = client as Redis;
    return server({ ...options, db: condition?.select ?? options.db, ...overrides });
  }
  const { options, startupNodes } = client as unknown as { options: ClusterOptions; startupNodes: ClusterNode[] };
  return cluster(startupNodes, options, { ...options.redisOptions, keyPrefix: options.keyPrefix, ...overrides });
}

function server(options: RedisOptions) {
  const { sentinels, path } = options;
  return {
    address: sentinels ? addressOf(sentinels) : (path ?? addressOf([options])),
    isCluster: false,
    keyPrefix: String(options.keyPrefix ?? ''),
    createClient: () => new Redis({ ...options, ...ONE_TRY, ...(sentinels && SENTINEL), readOnly: false }),
  };
}

function cluster(seeds: ClusterNode[], options: ClusterOptions, nodeOptions: RedisOptions) {
  const keyPrefix = String(nodeOptions.keyPrefix ?? '');
  if (/^[^{]*\{\}/.test(keyPrefix)) {
    throw new UsageError('On a cluster, a keyPrefix with an empty hash tag would spread one queue over several slots');
  }
  const redisOptions = { ...nodeOptions, ...ONE_TRY };
  return {
    address: addressOf(seeds),
    isCluster: true,
    keyPrefix,
    createClient: () => new Cluster(seeds, { ...options, ...CLUSTER, redisOptions }),
  };
}

function addressOf(nodes: readonly ClusterNode[]): string {
  const describe = (node: ClusterNode) =>
    typeof node === 'object' ? `${node.host ?? 'localhost'}:${node.port ?? 6379}` : String(node).replace(/^.*@/, '');
  return nodes.map(describe).join(',');
}
