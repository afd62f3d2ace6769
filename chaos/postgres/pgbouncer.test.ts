import { defineMessage } from '@ackord/core';
import { expect, onTestFinished, test } from 'vitest';
import { startPgBouncer } from './pgbouncer.ts';
import { clientOf, privateServer, session, until } from './support.ts';

const Job = defineMessage<number>('job');
const SESSION_STATE = `select array(
  select 'setting ' || name from pg_settings where source = 'session' and setting <> reset_val and name not in
    ('application_name', 'client_encoding', 'DateStyle', 'TimeZone', 'standard_conforming_strings')
  union all select 'statement ' || name from pg_prepared_statements
  union all select 'channel ' || pg_listening_channels()
  union all select 'lock' from pg_locks where locktype = 'advisory'
)`;

test.each(['transaction', 'session'] as const)(
  'two clients migrate, send and work through two server connections in %s mode, and leave no state on them',
  { timeout: 120_000 },
  async (mode) => {
    const bouncer = await startPgBouncer(await privateServer(), mode, 2);
    onTestFinished(() => bouncer.stop());
    const url = `${bouncer.url}?schema=jobs`;
    const [sender, worker] = await Promise.all([0, 1].map(() => clientOf(url, { namespace: 'app' })));

    const seen: number[] = [];
    await worker.client.consume('plain', [Job.handler(({ body }) => void seen.push(body))]);
    await worker.client.consume('atomic', [Job.transactionalHandler(async ({ body }) => void seen.push(body))]);
    const numbers = Array.from({ length: 400 }, (_, n) => n);
    const optionsOf = (n: number) => [{}, { delay: 50 }, { group: 'g' }][n % 3];
    for (const n of numbers) await sender.client.producer(n % 20 ? 'plain' : 'atomic').send(Job(n, optionsOf(n)));
    await until(() => expect(seen.toSorted((a, b) => a - b)).toEqual(numbers), 60_000);
    expect(await worker.client.diagnose()).toContainEqual({
      check: 'wake-ups',
      level: 'ok',
      message: expect.stringContaining('pooler'),
    });
    await Promise.all([sender.client.close(), worker.client.close()]);
    expect([...sender.errors, ...worker.errors]).toEqual([]);

    // Two open transactions are on the two server connections.
    for (const inspector of [await session(bouncer.url), await session(bouncer.url)]) {
      await inspector.query('begin');
      expect(await inspector.value(SESSION_STATE)).toEqual([]);
    }
  },
);
