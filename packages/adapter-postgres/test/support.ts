import { randomUUID } from 'node:crypto';
import { connect, newId, systemClock } from '@ackord/core';
import pg from 'pg';
import { onTestFinished, vi } from 'vitest';
import { postgres } from '../src/index.ts';

export const randomName = () => `test_${randomUUID().slice(0, 8)}`;

/** Retries `check` until it passes. */
export const until = (check, timeout = 20_000) => vi.waitFor(check, { timeout, interval: 10 });

export async function openClient(url) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  return client;
}

/** What the conformance suite needs. The URL is read late, since a test may start its own server. */
export function subjectAt(name, url, harness = {}) {
  return {
    name,
    adapter: (context) => postgres(url())(context),
    capabilities: ['lapses', 'priority', 'unique', 'groups', 'lookup', 'registry', 'transactions'],
    harness: { openConnection: () => openClient(url()), ...harness },
  };
}

// Whatever is opened below ends with the test.

/** A connection of the application's. `value` gives the first column of the first row. */
export async function session(url) {
  const client = await openClient(url);
  onTestFinished(() => client.end());
  const value = async (text, values?) => (await client.query({ text, values, rowMode: 'array' })).rows[0]?.[0];
  return Object.assign(client, { value });
}

/** The name of a schema that does not exist yet. */
export function spareSchema(url, name = randomName()) {
  onTestFinished(async () => {
    const client = await openClient(url);
    await client.query(`drop schema if exists "${name}" cascade`).finally(() => client.end());
  });
  return name;
}

export function appPool(config) {
  const pool = new pg.Pool(config);
  onTestFinished(() => pool.end());
  return pool;
}

/** A client, with the errors that it reports. */
export async function clientOf(source, options = {}) {
  const namespace = options.namespace ?? randomName();
  const client = await connect({ adapter: postgres(source), logger: { warn() {}, error() {} }, ...options, namespace });
  const errors: unknown[] = [];
  client.on('error', (error) => errors.push(error));
  onTestFinished(() => client.close());
  return { client, namespace, errors };
}

export const record = (body, fields = {}) => ({
  id: newId(Date.now()),
  envelope: `[1,null,${Date.now()}]`,
  body: JSON.stringify(body),
  ...fields,
});

export const bodies = (records) => records.map(({ body }) => JSON.parse(body));

/** A bare adapter, with short forms of its calls for the queue `q`. */
export async function storeOf(source, { namespace = randomName(), migrate = true } = {}) {
  const errors: unknown[] = [];
  const signal = new AbortController().signal;
  const context = { namespace, migrate, clock: systemClock, signal, onError: (error) => errors.push(error) };
  const adapter = await postgres(source)(context);
  onTestFinished(() => adapter.close());
  const sender = randomUUID();
  let sequence = 0;
  const settle = (kind, records) =>
    adapter.settle(
      'q',
      records.map(({ receipt }) => ({ kind, receipt })),
    );
  return {
    adapter,
    namespace,
    errors,
    send: (...records) => adapter.send('q', records, { sender, sequence: ++sequence }),
    sendWithin: (transaction, ...records) => adapter.capabilities.transactions.send(transaction, 'q', records),
    claim: async (max = 100, lease = 60_000) =>
      (await adapter.claim('q', { claimId: randomUUID(), max, maxBytes: 2 ** 26, lease })).records,
    remove: (records) => settle('remove', records),
    release: (records) => settle('release', records),
  };
}

export function withParameters(url, parameters) {
  const changed = new URL(url);
  for (const [name, value] of Object.entries(parameters)) changed.searchParams.set(name, value);
  return changed.href;
}
