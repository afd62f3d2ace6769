import type { Adapter, Finding } from '@ackord/core';
import type { Hold } from './leases.ts';
import { lookupOf } from './lookup.ts';
import { registryOf } from './registry.ts';
import type { Session } from './session.ts';
import { statsOf } from './stats.ts';

const NOT_DURABLE: Finding = {
  check: 'durability',
  level: 'warning',
  message: 'Messages live in this process and end with it. To keep them, or to share them, use Redis or PostgreSQL.',
};

/** The adapter contract, over a session. Each call does all its work at once, so each is atomic. */
export function adapterOf(session: Session): Adapter<Hold> {
  const { namespace } = session;
  return {
    name: 'memory',
    capabilities: {
      lapses: true,
      priority: true,
      unique: true,
      groups: true,
      lookup: lookupOf(session),
      registry: registryOf(session),
    },
    send: (name, records, token, signal) =>
      session.withQueue(name, signal, (queue, now) => namespace.sends.once(token, now, () => queue.send(records, now))),
    claim: (name, request, signal) => session.withQueue(name, signal, (queue, now) => queue.claim(request, now)),
    settle: (name, outcomes, signal) => session.withQueue(name, signal, (queue, now) => queue.settle(outcomes, now)),
    renew: (name, receipts, lease, signal) =>
      session.withQueue(name, signal, (queue, now) => queue.renew(receipts, lease, now)),
    watch: (name, wake) => session.watch(name, wake),
    stats: (name, signal) => session.withQueue(name, signal, statsOf),
    purge: (name, signal) => session.withQueue(name, signal, (queue, now) => queue.purge(now)),
    async queues(signal) {
      session.begin(signal);
      return namespace.queueNames();
    },
    close: async () => session.close(),
    diagnose: async () => [NOT_DURABLE],
  };
}
