import pg from 'pg';
import { postgres } from '../src/index.ts';

export async function openClient(url) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  return client;
}

/** What the conformance suite needs. The URL is read late, since a test may start its own server. */
export function subjectAt(name, url) {
  return {
    name,
    adapter: (context) => postgres(url())(context),
    capabilities: ['lapses', 'priority', 'unique', 'groups', 'lookup', 'registry', 'transactions'],
    harness: { openConnection: () => openClient(url()) },
  };
}
