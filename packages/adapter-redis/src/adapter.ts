import {
  type Adapter,
  type AdapterContext,
  type AdapterFactory,
  StoreError,
  UnavailableError,
  UsageError,
} from '@ackord/core';
import { claim, type Receipt, unclaim } from './claim.ts';
import { checkServer, diagnose } from './diagnose.ts';
import { connectError } from './failures.ts';
import { renew, settle } from './holds.ts';
import { lookupOf } from './lookup.ts';
import { purge, queues, stats, time } from './queues.ts';
import { registryOf } from './registry.ts';
import { send } from './send.ts';
import { Store } from './store.ts';
import { type RedisSource, targetOf } from './target.ts';
import { Wakeups } from './wakeups.ts';

/** Opens the Redis of a `redis:`, `rediss:`, `redis+cluster:` or `redis+sentinel:` URL. */
export const openAdapter: AdapterFactory = async (context) => {
  if (context.url === undefined) throw new UsageError('The Redis adapter needs a URL. Pass redis(url) as the adapter');
  return open(context.url, context);
};

/**
 * Redis as `connect({ adapter })` takes it, from a URL, the application's ioredis `Redis` or `Cluster`, or options. A
 * client serves as a pattern for the adapter's own connections, and is never changed or closed.
 */
export function redis(source: RedisSource): AdapterFactory {
  return (context) => open(source, context);
}

async function open(source: RedisSource, context: AdapterContext): Promise<Adapter<Receipt>> {
  const { signal } = context;
  const store = new Store(targetOf(source), context.namespace);
  const giveUp = () => store.close();
  signal.addEventListener('abort', giveUp);
  try {
    await checkServer(store, signal);
  } catch (cause) {
    store.close();
    const { address } = store.target;
    if (signal.aborted) throw new UnavailableError(`Redis at ${address} did not answer in time`, { cause });
    // The check writes nothing, so a connection that closed or stayed silent leaves no fate unknown.
    throw cause instanceof StoreError ? connectError(cause.cause ?? cause, address) : cause;
  } finally {
    signal.removeEventListener('abort', giveUp);
  }

  const wakeups = new Wakeups(store, context);
  return {
    name: 'redis',
    capabilities: {
      lapses: true,
      priority: true,
      unique: true,
      groups: true,
      lookup: lookupOf(store),
      registry: registryOf(store),
    },
    send(queue, records, token, signal) {
      const sending = send(store, queue, records, token, signal);
      wakeups.anticipate(queue);
      return sending;
    },
    claim: (queue, request, signal) => claim(store, queue, request, signal),
    unclaim: (queue, claimId, signal) => unclaim(store, queue, claimId, signal),
    settle: (queue, outcomes, signal) => settle(store, queue, outcomes, signal),
    renew: (queue, receipts, lease, signal) => renew(store, queue, receipts, lease, signal),
    watch: (queue, wake) => wakeups.watch(queue, wake),
    stats: (queue, signal) => stats(store, queue, signal),
    purge: (queue, signal) => purge(store, queue, signal),
    queues: (signal) => queues(store, signal),
    time: (signal) => time(store, signal),
    diagnose: (signal) => diagnose(store, signal),
    async close() {
      wakeups.close();
      store.close();
    },
  };
}
