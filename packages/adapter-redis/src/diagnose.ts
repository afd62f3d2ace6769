import { randomUUID } from 'node:crypto';
import { describeError, type Finding, RefusedError, UsageError } from '@ackord/core';
import type { Redis } from 'ioredis';
import { isReply } from './failures.ts';
import type { Store } from './store.ts';
import { openListener } from './wakeups.ts';

/** What one primary tells of itself. Hosted servers often deny INFO or CONFIG, and then a value is missing. */
interface Settings {
  readonly server: string;
  readonly values: ReadonlyMap<string, string>;
}

type Verdict = [level: Finding['level'], message: string];

/** Refuses a server on which messages would not be safe, or scripts could not run. */
export async function checkServer(store: Store, signal: AbortSignal): Promise<void> {
  const { main, keys, target } = store;
  const denied = await main.run<Buffer[] | null>('check', [], [keys.of('queue', 'data')], signal);
  if (!denied)
    throw new RefusedError(`Redis at ${target.address} is too old: Ackord needs Redis 7.0 or later, or Valkey`);
  if (denied.length > 0) {
    throw new RefusedError(`The Redis user may not run ${denied.join(', ')} on the keys ${keys.of('*', '*')}`);
  }
  for (const settings of await readSettings(store, signal)) {
    if (!target.isCluster && settings.values.get('cluster_enabled') === '1') {
      throw new UsageError(`${settings.server} is a node of a cluster. Connect to it with redis+cluster://`);
    }
    const [level, message] = eviction(settings);
    if (level === 'error') throw new RefusedError(message);
  }
}

export async function diagnose(store: Store, signal?: AbortSignal): Promise<Finding[]> {
  const finding = (check: string, [level, message]: Verdict): Finding => ({ check, level, message });
  const findings = (await readSettings(store, signal)).flatMap((settings) => [
    finding('durability', durability(settings)),
    finding('eviction', eviction(settings)),
    finding('replicas', replicas(settings, store.target.replicas)),
  ]);
  return [...findings, finding('wake-ups', await wakeups(store, signal))];
}

async function readSettings({ main, target }: Store, signal?: AbortSignal): Promise<Settings[]> {
  const read = async (node: Redis): Promise<Settings> => {
    const ask = <Reply>(command: string, ...args: string[]) =>
      main.command<Reply>(command, args, signal, '', node).catch((error: Error) => {
        if (!isReply(error.cause)) throw error;
      });
    const [info = '', config = []] = await Promise.all([
      ask<Buffer>('info'),
      ask<Buffer[]>('config', 'GET', 'maxmemory-policy', 'appendfsync', 'save'),
    ]);
    const values = new Map<string, string>();
    for (const [, name, value] of String(info).matchAll(/^(\w+):(.*)$/gm)) values.set(String(name), String(value));
    for (let at = 0; at < config.length; at += 2)
      values.set(String(config[at]).replace('-', '_'), String(config[at + 1]));
    const address = target.isCluster ? `${node.options.host}:${node.options.port}` : target.address;
    return { server: `Redis at ${address}`, values };
  };
  return Promise.all((await main.primaries(signal)).map(read));
}

function eviction({ server, values }: Settings): Verdict {
  const policy = values.get('maxmemory_policy');
  if (!policy) return ['warning', `${server} does not tell its maxmemory-policy. Make sure that it is noeviction`];
  if (policy === 'noeviction') return ['ok', `${server} evicts nothing`];
  const harm = policy.startsWith('volatile') ? 'the keys that keep a send from being stored twice' : 'messages';
  return [
    'error',
    `${server} has the eviction policy ${policy}, which can delete ${harm}. Set maxmemory-policy to noeviction`,
  ];
}

function durability({ server, values }: Settings): Verdict {
  const [logged, sync] = [values.get('aof_enabled'), values.get('appendfsync')];
  if (logged === undefined)
    return ['warning', `${server} does not tell its settings. Make sure that appendonly is yes`];
  if (logged !== '1') {
    const loss = values.get('save') === '' ? 'every message' : 'all that was written since its last snapshot';
    return ['warning', `${server} has no append-only file, so a crash loses ${loss}. Set appendonly to yes`];
  }
  if (sync === 'always') return ['ok', `${server} syncs each write to disk before it answers`];
  if (sync === 'no') {
    return [
      'warning',
      `${server} never syncs its append-only file, so a power cut can lose 30 s. Set appendfsync to everysec`,
    ];
  }
  const loss = sync ? 'up to 2 s of writes' : 'what appendfsync has not synced';
  return ['ok', `${server} has an append-only file. A power cut can lose ${loss}`];
}

function replicas({ server, values }: Settings, wanted: number): Verdict {
  if (values.get('role') === 'slave')
    return ['error', `${server} is a replica, and takes no writes. Connect to its primary`];
  const count = Number(values.get('connected_slaves') ?? wanted);
  if (count < wanted) return ['error', `${server} has ${count} replicas, and every write waits for ${wanted}`];
  if (wanted > 0) return ['ok', `Every write to ${server} waits for ${wanted} of its replicas`];
  if (count === 0) return ['ok', `No write to ${server} waits for a replica`];
  return [
    'warning',
    `A failover of ${server} can lose confirmed writes. To wait for a replica, add replicas=1 to the URL`,
  ];
}

/** Subscribes and publishes as a queue does. */
async function wakeups(store: Store, signal?: AbortSignal): Promise<Verdict> {
  const channel = store.keys.channel(randomUUID());
  const listener = await openListener(store);
  try {
    await listener.command('subscribe', [channel], signal);
    await store.main.command('publish', [channel, ''], signal);
    return ['ok', 'A send wakes idle consumers at once'];
  } catch (error) {
    const remedy = `Allow SUBSCRIBE and PUBLISH on ${store.keys.channel('*')}`;
    return ['warning', `Idle consumers only poll: ${describeError(error)}. ${remedy}`];
  } finally {
    listener.close();
  }
}
