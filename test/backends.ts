import type { FaultSubject } from '../conformance/src/faults/subject.ts';
import { guarantees } from '../packages/adapter-kestrel/test/subject.ts';
import { type Server, startPostgres, startRedis } from './servers/index.ts';
import { startKestrelProcess } from './servers/kestrel.ts';

const FULL = ['lapses', 'priority', 'unique', 'groups', 'lookup', 'registry'] as const;
const BUNDLED = { capabilities: ['bare', 'lapses'], guarantees } as const;
const STOCK = { capabilities: ['bare'], guarantees: { ...guarantees, returnOrder: false } } as const;

/** Each starts a private server that keeps what it has confirmed through SIGKILL. */
export const BACKENDS = {
  // With `everysec`, Redis puts off its writes while the disk is slow, and a crash then loses them.
  redis: async () =>
    subjectOf('Redis', await startRedis({ args: ['--appendfsync', 'always'] }), { capabilities: FULL }),
  postgres: async () => subjectOf('PostgreSQL', await startPostgres(), { capabilities: [...FULL, 'transactions'] }),
  kestrel: async () => subjectOf('Kestrel', await startKestrelProcess(), BUNDLED),
  'kestrel-stock': async () =>
    subjectOf(
      'Kestrel, stock commands',
      await startKestrelProcess({ maxOpen: 1 }),
      STOCK,
      (url) => `${url}?stock=true`,
    ),
  'kestrel-binary': async () =>
    subjectOf('Kestrel, binary', await startKestrelProcess(), BUNDLED, (url) => url.replace(':', '+binary:')),
};

export type Backend = keyof typeof BACKENDS;

function subjectOf(
  name: string,
  store: Server,
  profile: Pick<FaultSubject, 'capabilities' | 'guarantees'>,
  amend = (url: string) => url,
) {
  const urlFor = (port: number) => amend(store.url.replace(`:${store.port}`, `:${port}`));
  return { name, store, urlFor, ...profile } satisfies FaultSubject;
}
