import { memory } from '@ackord/adapter-memory';
import { postgres } from '@ackord/adapter-postgres';
import { redis } from '@ackord/adapter-redis';
import pg from 'pg';
import { inject, it } from 'vitest';
import { join } from '../conformance/src/harness/peer.ts';
import { Trial } from '../conformance/src/harness/trial.ts';

async function openConnection() {
  const connection = new pg.Client(inject('postgresUrl'));
  await connection.connect();
  return connection;
}

const BACKENDS = { memory: memory(), redis: redis(inject('redisUrl')), postgres: postgres(inject('postgresUrl')) };

/** Registers a test for each backend. `run` gets a connected client in a namespace of its own, and its trial. */
export function scenario(title, run, backends = Object.keys(BACKENDS)) {
  for (const name of backends) {
    it.concurrent(`${title} (${name})`, async () => {
      const trial = new Trial({ name, adapter: BACKENDS[name], capabilities: [], harness: { openConnection } });
      try {
        await run(await join(trial), trial);
      } finally {
        await trial.end();
      }
    });
  }
}
