// Uses every feature at a modest rate, with keys that never repeat, and reports what it holds when asked.
import { createHook } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, PermanentError, untyped } from '@ackord/core';

const timers = new Set<number>();
// Unlike `process.getActiveResourcesInfo`, this also sees timers that do not keep the process alive.
createHook({
  init: (id, type) => void (type === 'Timeout' && timers.add(id)),
  destroy: (id) => void timers.delete(id),
}).enable();

const client = await connect({ url: process.argv[2], logger: { warn() {}, error() {} } });
const { groups, unique, registry, lookup } = client.capabilities;
const producer = client.producer('work');
let handled = 0;

async function handle({ body: n, attempt }, context) {
  handled++;
  if (n % 20 === 1 && attempt === 1) throw new Error('The first attempt fails');
  if (n % 100 === 2) throw new PermanentError('This one dies');
  if (n % 100 === 3 && attempt === 1) await sleep(1000, undefined, { signal: context.signal });
  if (n % 20 === 4) await context.send('limited', untyped(n));
}

function optionsOf(n: number) {
  if (n % 100 === 3) return { timeout: 100 };
  if (n % 10 === 5) return { delay: n % 3000 };
  if (n % 10 === 6 && groups) return { group: `g${Math.floor(n / 30)}` };
  if (n % 10 === 7 && unique) return { unique: { key: `k${n}`, onDuplicate: 'replace' as const } };
  return {};
}

/** Starts and stops a consumer of one tenant's queue. */
async function visit(queue: string) {
  await client.producer(queue).send(untyped(0));
  for await (const delivery of client.receive(queue, { lease: '2s' })) {
    await delivery.ack();
    break;
  }
}

async function chores(round: number) {
  await visit(`tenant-${round % 400}`);
  await client.health();
  await client.queue('work').dead.purge();
  if (lookup) await client.queue('work').cancel((await producer.send(untyped(0), { delay: '1h' })).id);
}

await client.consume('work', handle, { backoff: 200, lease: '2s', concurrency: 20 });
const rateLimit = registry ? { limit: 5, per: 1000, by: ({ body }) => `tenant-${body}` } : undefined;
await client.consume('limited', () => {}, { rateLimit, lease: '2s' });
if (registry) await client.schedule('beat', { cron: '* * * * * *', queue: 'work', message: untyped(0) });

let isRunning = true;
process.on('disconnect', () => (isRunning = false));
process.on('message', () => {
  globalThis.gc?.();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  process.send?.({ heap: Math.round((heapUsed + arrayBuffers) / 1024), timers: timers.size, handled });
});
process.send?.('ready');

// The test cuts connections now and then, and calls that are not safe to repeat then fail.
const unlessCut = (error) => {
  if (error.code !== 'STORE' && error.code !== 'UNAVAILABLE' && error.code !== 'LEASE_LOST') throw error;
};
for (let round = 0; isRunning; round++) {
  const numbers = Array.from({ length: 50 }, (_, index) => round * 50 + index);
  await Promise.all([...numbers.map((n) => producer.send(untyped(n), optionsOf(n))), sleep(250)]);
  if (round % 4 === 0) await chores(round).catch(unlessCut);
}
await client.close();
