import type { Adapter, AdapterContext } from '@ackord/core';
import { sendCall } from './batch.ts';
import { Claims, type Receipt } from './claims.ts';
import { Database } from './database.ts';
import { diagnose } from './diagnose.ts';
import { renew, settle } from './holds.ts';
import { lookupOf } from './lookup.ts';
import { registryOf } from './registry.ts';
import { prepareSchema } from './schema.ts';
import type { Settings } from './settings.ts';
import { Tallies } from './tallies.ts';
import { PostgresTransactions } from './transactions.ts';
import { WakeUps } from './wake/wake-ups.ts';

type Counts = [ready: number, delayed: number, active: number, oldestReadyMs: number | null, untallied: number];

export async function open(settings: Settings, context: AdapterContext): Promise<Adapter<Receipt>> {
  const database = new Database(settings, context);
  try {
    await prepareSchema(database, context);
  } catch (error) {
    await database.close();
    throw error;
  }
  return adapterOf(database);
}

function adapterOf(database: Database): Adapter<Receipt> {
  const wakeUps = new WakeUps(database);
  const claims = new Claims(database);
  const tallies = new Tallies(database);
  const transactions = new PostgresTransactions(database, wakeUps, tallies);
  let closing: Promise<void> | undefined;

  async function close(): Promise<void> {
    await Promise.all([wakeUps.close(), transactions.close()]);
    await database.close();
  }

  return {
    name: 'postgres',
    capabilities: {
      lapses: true,
      priority: true,
      unique: true,
      groups: true,
      lookup: lookupOf(database, wakeUps),
      registry: registryOf(database, wakeUps),
      transactions,
    },

    async send(queue, records, token, signal) {
      const { name, args, read } = sendCall(database.nameOf(queue), records, token);
      tallies.noteSend(queue);
      if (name === 'send_mixed') {
        const results = read(await database.call(name, args, signal));
        wakeUps.announce(queue);
        return results;
      }
      const [channel, payload] = wakeUps.rideAlong(queue);
      const hasNotified = await database.call<boolean>(name, [...args, channel, payload], signal);
      wakeUps.announce(queue, hasNotified);
      return undefined;
    },

    claim: (queue, request, signal) => claims.claim(queue, request, signal),

    async unclaim(queue, claimId, signal) {
      if (await database.call<boolean>('unclaim', [database.nameOf(queue), claimId], signal)) wakeUps.announce(queue);
    },

    async settle(queue, outcomes, signal) {
      const { statuses, hasNews } = await settle(database, queue, outcomes, signal);
      if (hasNews) wakeUps.announce(queue);
      return statuses;
    },

    renew: (queue, receipts, lease, signal) => renew(database, queue, receipts, lease, signal),

    watch: (queue, wake) => wakeUps.watch(queue, wake),

    async stats(queue, signal) {
      const counts = await database.call<Counts>('stats', [database.nameOf(queue)], signal);
      const [ready, delayed, active, oldest, untallied] = counts;
      tallies.noteUntallied(queue, untallied);
      return { ready, delayed, active, ...(oldest !== null && { oldestReadyMs: Math.max(0, oldest) }) };
    },

    purge: (queue, signal) => database.call('purge', [database.nameOf(queue)], signal),

    queues: (signal) => database.call('queues', [database.namespace], signal),

    close() {
      closing ??= close();
      return closing;
    },

    async time(signal) {
      const [row] = await database.query({ text: `select "${database.settings.schema}".now_ms()::text` }, signal);
      return Number(row?.[0]);
    },

    diagnose: (signal) => diagnose(database, signal),
  };
}
