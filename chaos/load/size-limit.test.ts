import { createHash, randomBytes } from 'node:crypto';
import { connect, LIMITS, LimitError, PermanentError, untyped } from '@ackord/core';
import { expect, test } from 'vitest';
import { until } from '../postgres/support.ts';
import { chosen, serverFor } from '../support.ts';

const COUNT = 12;
/** Leaves room for the id and the headers. */
const SIZE = LIMITS.messageBytes - 256;
const digest = (body) => createHash('sha1').update(body).digest('hex');

const BODIES = [
  () => randomBytes(SIZE),
  () => randomBytes(SIZE / 2).toString('hex'),
  () => `${randomBytes(8).toString('hex')}${'語'.repeat(SIZE / 3 - 8)}`,
];

test.for(chosen())(
  '%s: messages at the size limit are sent together, delayed, retried, buried and redriven whole',
  { timeout: 600_000 },
  async (backend, context) => {
    const { url } = await serverFor(backend, context);
    const clients = await Promise.all([connect(url), connect(url), connect(url)]);
    context.onTestFinished(async () => void (await Promise.all(clients.map((client) => client.close()))));
    const [sender, ...workers] = clients;
    const trouble: string[] = [];
    for (const client of clients) {
      client.on('error', ({ message }) => trouble.push(message));
      client.on('leaseLost', ({ message }) => trouble.push(`lost the lease on ${message.id}`));
      for (const expected of ['retried', 'dead']) client.on(expected, () => {});
    }
    const seen: string[] = [];
    let isRedriven = false;
    const handle = ({ body, attempt }) => {
      seen.push(digest(body));
      if (!isRedriven) throw attempt === 1 ? new Error('once more') : new PermanentError('enough');
    };
    for (const worker of workers) await worker.consume('large', handle, { backoff: 100 });

    const start = performance.now();
    const producer = sender.producer('large');
    await expect(producer.send(untyped(randomBytes(LIMITS.messageBytes + 1)))).rejects.toThrow(LimitError);
    const bodies = Array.from({ length: COUNT }, (_, index) => BODIES[index % BODIES.length]());
    await Promise.all(bodies.map((body, index) => producer.send(untyped(body), index % 2 ? { delay: 300 } : {})));
    const queue = sender.queue('large');
    const reach = (dead) =>
      until(async () => expect(await queue.stats()).toMatchObject({ ready: 0, delayed: 0, active: 0, dead }), 240_000);
    await reach(COUNT);
    isRedriven = true;
    await queue.dead.redrive();
    await reach(0);

    console.log(
      `${backend}: ${COUNT} messages of 16 MiB, three deliveries each, in ${Math.round(performance.now() - start)} ms`,
    );
    expect(trouble).toEqual([]);
    expect(seen.sort()).toEqual(bodies.flatMap((body) => Array(3).fill(digest(body))).sort());
  },
);
