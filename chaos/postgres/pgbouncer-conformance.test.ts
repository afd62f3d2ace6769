import { describeAdapter } from '@ackord/conformance';
import { afterAll, beforeAll } from 'vitest';
import { subjectAt } from '../../packages/adapter-postgres/test/support.ts';
import { type Server, startPostgres } from '../../test/servers/index.ts';
import { startPgBouncer } from './pgbouncer.ts';

let postgres: Server;
let bouncer: Server;

beforeAll(async () => {
  postgres = await startPostgres();
  bouncer = await startPgBouncer(postgres, 'transaction', 40);
});
afterAll(async () => {
  await bouncer?.stop();
  await postgres?.stop();
});

describeAdapter(subjectAt('postgres through PgBouncer in transaction mode', () => bouncer.url));
