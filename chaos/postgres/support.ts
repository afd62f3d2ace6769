import { untyped } from '@ackord/core';
import { onTestFinished } from 'vitest';
import { startPostgres } from '../../test/servers/index.ts';

export { clientOf, session, until, withParameters } from '../../packages/adapter-postgres/test/support.ts';

const PADDING = 'x'.repeat(180);

/** A durable server that ends with the test. */
export async function privateServer(...settings: string[]) {
  const server = await startPostgres({ args: settings.flatMap((setting) => ['-c', setting]) });
  onTestFinished(() => server.stop());
  return server;
}

export const numbered = (n: number, options = {}) => untyped({ n, padding: PADDING }, options);

/** Sends the numbers below `count`, in batches. */
export async function fill(producer, count: number, optionsOf = (_n: number) => ({})) {
  for (let first = 0; first < count; first += 1000) {
    const length = Math.min(1000, count - first);
    await producer.sendBatch(Array.from({ length }, (_, n) => numbered(first + n, optionsOf(first + n))));
  }
}

/** Consumes `count` messages, and gives their rate a second. */
export async function drain(client, queue: string, count: number, onMessage = (_message) => {}) {
  const start = performance.now();
  let left = count;
  let consumer: Promise<{ stop(): Promise<void> }> | undefined;
  await new Promise<void>((resolve) => {
    const handle = (message) => {
      onMessage(message);
      if (--left === 0) resolve();
    };
    consumer = client.consume(queue, handle, { concurrency: 64 });
  });
  await (await consumer)?.stop();
  return (count * 1000) / (performance.now() - start);
}

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1] as number;

/** The median of `first() / second()`, taken in turns so that other load on the machine weighs on both alike. */
export async function ratioOf(first: () => Promise<number>, second: () => Promise<number>, rounds = 7) {
  const ratios: number[] = [];
  for (let round = 0; round < rounds; round++) ratios.push((await first()) / (await second()));
  return median(ratios);
}
