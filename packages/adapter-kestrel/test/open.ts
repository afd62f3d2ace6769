import { randomUUID } from 'node:crypto';
import { connect, newId, systemClock } from '@ackord/core';
import { onTestFinished } from 'vitest';
import { kestrel } from '../src/index.ts';

export const record = (body, fields) => ({ id: newId(Date.now()), envelope: '[1]', body, ...fields });
export const bodies = (records) => records.map(({ body }) => body);
export const labels = (count, prefix = 'm') => Array.from({ length: count }, (_, index) => `${prefix}${index}`);
export const token = () => ({ sender: randomUUID(), sequence: 1 });

/** A client that logs nothing. It closes when the test ends. */
export async function openClient(source) {
  const client = await connect({ adapter: kestrel(source), logger: { warn() {}, error() {} } });
  onTestFinished(() => client.close());
  return client;
}

/** An adapter with no core over it, and its calls on one queue. It closes when the test ends. */
export async function openQueue(source, { queue = 'q', ...context } = {}) {
  const errors = [];
  const adapter = await kestrel(source)({
    namespace: 'default',
    migrate: true,
    clock: systemClock,
    signal: new AbortController().signal,
    onError: (error) => errors.push(error),
    ...context,
  });
  onTestFinished(() => adapter.close());
  const sender = token();
  const claim = (fields) =>
    adapter.claim(queue, { claimId: randomUUID(), max: 100, maxBytes: 2 ** 23, lease: 60_000, ...fields });
  const settle = (outcomes) => adapter.settle(queue, outcomes);
  const take = async (fields) => (await claim(fields)).records;
  const remove = (records) => settle(records.map(({ receipt }) => ({ kind: 'remove', receipt })));
  return {
    adapter,
    errors,
    claim,
    take,
    remove,
    send: (items) =>
      adapter.send(
        queue,
        items.map((item) => (typeof item === 'string' ? record(item) : item)),
        { ...sender, sequence: sender.sequence++ },
      ),
    release: (records) => settle(records.map(({ receipt }) => ({ kind: 'release', receipt }))),
    putBack: (records, timing) =>
      settle(
        records.map(({ receipt, id, envelope, body }) => ({
          kind: 'putBack',
          receipt,
          record: { id, envelope, body, ...timing },
        })),
      ),
    async stats() {
      const { ready, delayed, active } = await adapter.stats(queue);
      return { ready, delayed, active };
    },
    async drain(fields) {
      const drained = [];
      for (let records = await take(fields); records.length > 0; records = await take(fields)) {
        drained.push(...records);
        await remove(records);
      }
      return drained;
    },
  };
}
