import { CAPABILITIES, type Capability, defineMessage, newId, UnsupportedError, untyped } from '@ackord/core';
import { type Case, casesOf } from '../case.ts';
import { equal, fails, like } from '../harness/checks.ts';
import { join, type Peer } from '../harness/peer.ts';
import { QUEUE } from '../harness/trial.ts';

const Job = defineMessage<string>('job');
const ID = newId(0);
const rateLimit = { limit: 1, per: '1s' } as const;
const transaction = { query: async () => ({ rows: [] }) };

/** Every way to use each capability. */
const USES: Record<Capability, Record<string, (peer: Peer) => unknown>> = {
  lapses: {},
  priority: { 'a send with priority': (peer) => peer.send('a', { priority: 1 }) },
  unique: { 'a unique send': (peer) => peer.send('a', { unique: { onDuplicate: 'keep' } }) },
  groups: { 'a send to a group': (peer) => peer.send('a', { group: 'g' }) },
  bare: { 'a bare producer': ({ client }) => client.producer(QUEUE, { bare: true }).send(untyped('a')) },
  lookup: {
    list: ({ queue }) => queue.list(),
    get: ({ queue }) => queue.get(ID),
    cancel: ({ queue }) => queue.cancel(ID),
    reschedule: ({ queue }) => queue.reschedule(ID, { delay: '1s' }),
  },
  registry: {
    pause: ({ queue }) => queue.pause(),
    resume: ({ queue }) => queue.resume(),
    schedule: ({ client }) => client.schedule('s', { cron: '* * * * *', queue: QUEUE, message: Job('a') }),
    unschedule: ({ client }) => client.unschedule('s'),
    schedules: ({ client }) => client.schedules(),
    subscribe: ({ client }) => client.subscribe(QUEUE, [Job]),
    unsubscribe: ({ client }) => client.unsubscribe(QUEUE),
    "a consumer's rate limit": (peer) => peer.consume(undefined, { rateLimit }),
    "a handler's rate limit": ({ client }) => client.consume(QUEUE, [Job.handler(() => {}, { rateLimit })]),
  },
  transactions: {
    'a send in a transaction': (peer) => peer.send('a', { transaction }),
    'a transactional handler': ({ client }) => client.consume(QUEUE, [Job.transactionalHandler(() => {})]),
  },
};

const refusal = (capability: Capability): Omit<Case, 'law'> => ({
  title: `without ${capability}, requiring or using it throws UnsupportedError and stores nothing`,
  lacks: capability,
  async run(t) {
    const peer = await join(t);
    const uses: (typeof USES)[Capability] = {
      'connect with require': () => join(t, { require: [capability] }),
      ...USES[capability],
    };
    for (const [what, use] of Object.entries(uses)) {
      like(await fails(() => use(peer), UnsupportedError, what), { capability }, `the error of ${what}`);
    }
    await peer.settled();
  },
});

export const capabilityCases = casesOf({ law: 'capabilities' }, [
  {
    title: 'the client reports the claimed capabilities, and connects when they are required',
    async run(t) {
      const { client } = await join(t, { require: [...t.subject.capabilities] });
      const expected = Object.fromEntries(CAPABILITIES.map((capability) => [capability, t.has(capability)]));
      equal({ ...client.capabilities }, expected, 'client.capabilities');
    },
  },
  ...CAPABILITIES.map(refusal),
]);
