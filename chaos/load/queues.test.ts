import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, untyped } from '@ackord/core';
import { expect, test } from 'vitest';
import { median, until } from '../postgres/support.ts';
import { chosen, serverFor } from '../support.ts';

const QUEUES = Array.from({ length: 1000 }, (_, index) => `tenant-${index}`);
const EACH = 20;

/** A proxy in this process would be the bottleneck, so connections are counted as open files. */
const openFiles = () => readdirSync('/dev/fd').length;

const SHAPES = {
  'a consumer each': (client, handle) => Promise.all(QUEUES.map((queue) => client.consume(queue, handle))),
  'one consumer': (client, handle) => client.consume(QUEUES, handle),
};

test.for(chosen().flatMap((backend) => Object.keys(SHAPES).map((shape) => [backend, shape])))(
  '%s: 1,000 queues in one process, with %s',
  { timeout: 300_000 },
  async ([backend, shape], context) => {
    const { url } = await serverFor(backend, context);
    const filesBefore = openFiles();
    const client = await connect(url);
    context.onTestFinished(() => client.close());
    const errors: string[] = [];
    client.on('error', ({ message }) => errors.push(message));
    const seen: string[] = [];
    let onMessage = () => {};
    let connections = 0;
    await SHAPES[shape](client, ({ queue, body }) => {
      seen.push(`${queue} ${body}`);
      if (seen.length % 500 === 0) connections = Math.max(connections, openFiles() - filesBefore);
      onMessage();
    });

    const start = performance.now();
    const numbers = Array.from({ length: EACH }, (_, n) => n);
    const batch = () => numbers.map((n) => untyped(n, n % 10 === 0 ? { delay: 500 } : {}));
    await Promise.all(QUEUES.map((queue) => client.producer(queue).sendBatch(batch())));
    await until(() => expect(seen.length).toBeGreaterThanOrEqual(QUEUES.length * EACH), 120_000);
    const busy = Math.round(performance.now() - start);
    expect(seen.toSorted()).toEqual(QUEUES.flatMap((queue) => numbers.map((n) => `${queue} ${n}`)).sort());

    await sleep(3000);
    const cpuBefore = process.cpuUsage();
    await sleep(5000);
    const { user, system } = process.cpuUsage(cpuBefore);

    const waits: number[] = [];
    for (const queue of QUEUES.filter((_, index) => index % 50 === 49)) {
      const sentAt = performance.now();
      await Promise.all([
        new Promise((resolve) => (onMessage = resolve)),
        client.producer(queue).send(untyped('late')),
      ]);
      waits.push(Math.round(performance.now() - sentAt));
    }
    console.log(
      `${backend}, ${shape}: ${QUEUES.length * EACH} messages in ${busy} ms over ${connections} connections; ` +
        `idle, ${Math.round((user + system) / 50_000)}% of a core, and a send starts after ${median(waits)} ms, at most ${Math.max(...waits)}`,
    );
    expect(errors).toEqual([]);
    expect(Math.max(...waits)).toBeLessThan(1000);
    // Kestrel needs one to watch each queue, and one for each held message.
    expect(connections).toBeLessThanOrEqual(backend.startsWith('kestrel') ? 4 + 2048 + 256 + QUEUES.length : 20);
    await client.close();
    await until(() => expect(openFiles()).toBeLessThanOrEqual(filesBefore));
  },
);
