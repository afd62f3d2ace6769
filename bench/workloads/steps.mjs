// What workloads are made of. A workload gets its parameters, two clients of one contender (`sender` and `worker`), an
// unused queue `name`, `bodyOf(n)` and `timed(work)`. It returns what `timed` did, and the `count` that this covers.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

/** Calls `action` with 0 to `count - 1`, from `callers` loops that each await it. */
export async function inParallel(callers, count, action) {
  let next = 0;
  const loop = async (_, caller) => {
    while (next < count) await action(next++, caller);
  };
  await Promise.all(Array.from({ length: callers }, loop));
}

/** Sends `count` messages in batches, one after another. Large bodies make smaller batches. */
export async function fill(queue, { count, bytes, bodyOf, optionsOf }) {
  const size = Math.min(1000, Math.ceil(2 ** 22 / bytes));
  for (let first = 0; first < count; first += size) {
    const bodies = Array.from({ length: Math.min(size, count - first) }, (_, index) => bodyOf(first + index));
    await queue.sendBatch(bodies, optionsOf);
  }
}

export const inAnHour = () => ({ delay: 3_600_000 });

/** Opens connections of the application's own to the PostgreSQL under test. */
export async function connectPostgres(url, count = 1) {
  const { Client } = await import('pg');
  const clients = Array.from({ length: count }, () => new Client(url));
  await Promise.all(clients.map((client) => client.connect()));
  return clients;
}

export async function runSql(url, text) {
  const [client] = await connectPostgres(url);
  return client.query(text).finally(() => client.end());
}

/** The peers' query plans need fresh statistics after a bulk load. Ackord gets no such help. */
export async function analyze({ backend, contender, url }) {
  if (backend === 'postgres' && contender !== 'Ackord') await runSql(url, 'vacuum analyze');
}

/** A handler that counts its message, after `handlerMs` if given. */
export function counting(tally, { handlerMs }) {
  if (!handlerMs) return async ({ n }) => tally.add(n);
  return async ({ n }) => {
    await sleep(handlerMs);
    tally.add(n);
  };
}

export async function consumerOf({ worker, name }, handler) {
  return (await worker.queue(name)).consumer(handler);
}

/** Runs a consumer until the tally is complete and every ack is stored. */
export async function consumeAll(consumer, tally) {
  await consumer.start();
  await tally.all();
  await consumer.stop();
}

export async function expectSize(queue, count) {
  const size = await queue.size();
  assert.equal(size, count, `the queue should have ${count} messages, but has ${size}`);
}
