import type { StoreStats } from '@ackord/core';
import type { Redis } from 'ioredis';
import type { Store } from './store.ts';

export async function stats({ main, keys }: Store, queue: string, signal?: AbortSignal): Promise<StoreStats> {
  type Reply = [ready: number, delayed: number, active: number, oldestReadyMs?: number];
  const [ready, delayed, active, oldestReadyMs] = await main.run<Reply>('stats', keys.queue(queue), [], signal);
  return { ready, delayed, active, ...(oldestReadyMs !== undefined && { oldestReadyMs }) };
}

export async function purge({ main, keys }: Store, queue: string, signal?: AbortSignal): Promise<number> {
  let purged = 0;
  for (let args: string[] | undefined = ['purge', '', '']; args; ) {
    const [count, next]: [number, Buffer[] | null] = await main.runDurably('purge', keys.queue(queue), args, signal);
    purged += count;
    args = next?.map(String);
  }
  return purged;
}

/** Scans the keys, since a list of queues would be in another cluster slot, where no script could keep it true. */
export async function queues({ main, keys }: Store, signal?: AbortSignal): Promise<string[]> {
  const names = new Set<string>();
  const scan = async (node: Redis) => {
    let cursor = '0';
    do {
      const args = [cursor, 'MATCH', keys.queuePattern, 'COUNT', 5000];
      const [next, found] = await main.command<[Buffer, Buffer[]]>('scan', args, signal, '', node);
      for (const key of found) names.add(keys.queueOf(String(key)));
      cursor = String(next);
    } while (cursor !== '0');
  };
  await Promise.all((await main.primaries(signal)).map(scan));
  return [...names];
}

export async function time({ main }: Store, signal?: AbortSignal): Promise<number> {
  const [seconds, microseconds] = await main.command<[Buffer, Buffer]>('time', [], signal);
  return Number(seconds) * 1000 + Math.floor(Number(microseconds) / 1000);
}
