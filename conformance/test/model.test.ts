import { memory } from '@ackord/adapter-memory';
import { manualClock } from '@ackord/core';
import { expect, test } from 'vitest';
import { wrapAdapter } from '../src/harness/wrap-adapter.ts';
import { checkAgainstModel } from '../src/model/index.ts';

async function check(change, options = {}) {
  const clock = manualClock();
  const adapter = await wrapAdapter(memory(), (inner) => change(inner, clock))({ namespace: 'model', clock });
  await checkAgainstModel(adapter, { clock, ...options });
  return adapter;
}

const changeSends = (change) => (inner) => ({
  send: (queue, records, token) => inner.send(queue, records.map(change), token),
});
const changeOutcomes = (change) => (inner) => ({
  settle: (queue, outcomes) => inner.settle(queue, outcomes.map(change)),
});

test('the memory adapter agrees with the model, which leaves nothing behind', async () => {
  const adapter = await check(() => ({}), { runs: 2000, seed: 2 });
  expect(await adapter.queues()).toEqual([]);
});

test('a sequence that a slow store cannot keep up with is played again more slowly', async () => {
  const slow = (inner, clock) => ({
    stats(queue) {
      clock.advanceTo(clock.now() + 400);
      return inner.stats(queue);
    },
  });
  await expect(check(slow, { runs: 100 })).resolves.toBeDefined();
});

test.each(
  Object.entries({
    'ignores priority': changeSends((record) => ({ ...record, priority: 0 })),
    'ignores groups': changeSends((record) => ({ ...record, group: undefined })),
    'ignores holdsPlace': changeSends((record) => ({ ...record, holdsPlace: false })),
    'replaces what it should keep': changeSends((record) =>
      record.unique ? { ...record, unique: { ...record.unique, onDuplicate: 'replace' } } : record,
    ),
    'puts back at once': changeOutcomes((outcome) => ({ ...outcome, record: { ...outcome.record, delay: undefined } })),
    'loses what is released': changeOutcomes((outcome) =>
      outcome.kind === 'release' ? { ...outcome, kind: 'remove' } : outcome,
    ),
    'does not renew': () => ({ renew: async () => undefined }),
    'does not cancel': ({ capabilities }) => ({
      capabilities: { ...capabilities, lookup: { ...capabilities.lookup, cancel: async () => true } },
    }),
  }),
)('an adapter that %s is caught, with a short sequence', async (_, change) => {
  const failure = await check(change).catch((error) => error);
  expect(failure.message).toMatch(/differs from the model \(seed 1\):\n {2}1\. send m1.*\nexpected .*, but saw /s);
  expect(failure.message.split('\n').length).toBeLessThanOrEqual(12);
});
