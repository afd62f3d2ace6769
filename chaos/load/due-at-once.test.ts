import { connect, untyped } from '@ackord/core';
import { expect, test } from 'vitest';
import { fill, until } from '../postgres/support.ts';
import { chosen, serverFor } from '../support.ts';

const MILLION = 1_000_000;

// PostgreSQL has its own, in postgres/backlog.test.ts.
test.for(['memory', ...chosen(['redis', 'kestrel'])])(
  '%s: a million messages that fall due at once all run once, none early, and hold up no other queue',
  { timeout: 1_800_000 },
  async (backend, context) => {
    const client = await connect(backend === 'memory' ? 'memory://' : (await serverFor(backend, context)).url);
    context.onTestFinished(() => client.close());
    const errors: string[] = [];
    client.on('error', ({ message }) => errors.push(message));
    const start = Date.now();
    await fill(client.producer('trial'), MILLION / 10, () => ({ delay: '1h' }));
    const at = Date.now() + (Date.now() - start) * 20;
    await fill(client.producer('work'), MILLION, () => ({ at }));
    expect(Date.now(), 'the fill must end before they fall due').toBeLessThan(at);

    const times = new Uint8Array(MILLION);
    const waits: number[] = [];
    let [count, first] = [0, 0];
    const handle = ({ body }) => {
      times[body.n]++;
      if (count++ === 0) first = Date.now();
    };
    await client.consume('work', handle, { concurrency: 64 });
    await client.consume('other', ({ body }) => void waits.push(Date.now() - body));
    const bystander = setInterval(() => client.producer('other').send(untyped(Date.now())), 200);
    await until(() => expect(count).toBeGreaterThanOrEqual(MILLION), 1_500_000).finally(() => clearInterval(bystander));

    const longestWait = Math.max(...waits);
    console.log(
      `${backend}: the first ran after ${first - at} ms and the last after ${Date.now() - at} ms; ` +
        `another queue waited ${longestWait} ms at most`,
    );
    expect({ once: times.every((each) => each === 1), errors }).toEqual({ once: true, errors: [] });
    expect(first).toBeGreaterThanOrEqual(at);
    expect(waits.length).toBeGreaterThan(0);
    expect(longestWait).toBeLessThan(2000);
    await until(async () =>
      expect(await client.queue('work').stats()).toMatchObject({ ready: 0, delayed: 0, active: 0 }),
    );
  },
);
