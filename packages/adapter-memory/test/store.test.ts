import { randomUUID } from 'node:crypto';
import { ClosedError, manualClock, UsageError } from '@ackord/core';
import { expect, test, vi } from 'vitest';
import { MemoryStore, memory, openAdapter } from '../src/index.ts';

const open = (factory, context = {}) => factory({ namespace: 'default', clock: manualClock(), ...context });
const record = (body, more = {}) => ({ id: randomUUID(), envelope: '[]', body, ...more });
const send = (adapter, ...records) => adapter.send('q', records, { sender: randomUUID(), sequence: 1 });
const claim = async (adapter, more = {}) =>
  (await adapter.claim('q', { claimId: randomUUID(), max: 1000, maxBytes: 1e6, lease: 1000, ...more })).records;
const remove = (adapter, records) =>
  adapter.settle(
    'q',
    records.map(({ receipt }) => ({ kind: 'remove', receipt })),
  );

/** Whether the second finds what the first sent before it closed. */
async function share(first, second) {
  await send(first, record('hello'));
  await first.close();
  return (await second.purge('q')) === 1;
}

test.each([
  ['memory://one', 'memory://one', true],
  ['memory://two', 'memory://two/', true],
  ['memory://three?', 'memory:three', true],
  ['memory://', 'memory:', true],
  ['memory://four', 'memory://five', false],
  ['memory://six', 'memory://', false],
])('%s and %s share their queues: %s', async (first, second, shared) => {
  expect(await share(open(openAdapter, { url: first }), open(openAdapter, { url: second }))).toBe(shared);
});

test('a factory has a store of its own, unless it is given one', async () => {
  const factory = memory();
  const store = new MemoryStore();
  expect(await share(open(factory), open(factory))).toBe(true);
  expect(await share(open(factory), open(factory, { namespace: 'other' }))).toBe(false);
  expect(await share(open(memory()), open(memory()))).toBe(false);
  expect(await share(open(memory()), open(openAdapter, { url: 'memory://' }))).toBe(false);
  expect(await share(open(memory({ store })), open(memory({ store })))).toBe(true);
});

test('a wrong option, parameter or cursor is named', async () => {
  expect(() => memory({ stor: new MemoryStore() })).toThrow(/'stor'.*"store"/);
  expect(() => memory({ store: {} })).toThrow(/must be a MemoryStore/);
  expect(() => memory(new MemoryStore())).toThrow(UsageError);
  expect(() => open(openAdapter, { url: 'memory://?namespac=a' })).toThrow(/'namespac'.*"namespace"/);
  const request = { state: 'ready', cursor: 'nonsense', max: 1, maxBytes: 1 };
  await expect(open(memory()).capabilities.lookup.list('q', request)).rejects.toThrow(/cursor/);
});

test('a closed adapter refuses calls', async () => {
  const adapter = open(memory());
  await adapter.close();
  await expect(send(adapter, record('late'))).rejects.toThrow(ClosedError);
});

test('it follows the given clock to the millisecond, and sets no timer', async () => {
  const clock = manualClock();
  const adapter = open(memory(), { clock });
  await send(adapter, record('delayed', { delay: 500 }));
  const lapsesAfter = async (ms) => {
    expect(clock.nextTimerAt()).toBeUndefined();
    clock.advanceTo(clock.now() + ms);
    return (await claim(adapter)).map(({ lapses }) => lapses);
  };
  expect([await lapsesAfter(499), await lapsesAfter(1), await lapsesAfter(999), await lapsesAfter(1)]).toEqual([
    [],
    [0],
    [],
    [1],
  ]);
});

test('a token is remembered for 10 minutes, and not for ever', async () => {
  const clock = manualClock();
  const adapter = open(memory(), { clock });
  const copiesAfter = async (minutes) => {
    clock.advanceTo(clock.now() + minutes * 60_000);
    await adapter.send('q', [record('once')], { sender: 'same', sequence: 1 });
    return (await adapter.stats('q')).ready;
  };
  expect([await copiesAfter(0), await copiesAfter(10), await copiesAfter(10)]).toEqual([1, 1, 2]);
});

test('a watcher that throws is reported, and fails no send', async () => {
  const onError = vi.fn();
  const adapter = open(memory(), { onError });
  const fault = new Error('broken watcher');
  adapter.watch('q', () => {
    throw fault;
  });
  await expect(send(adapter, record('stored'))).resolves.toBeUndefined();
  await vi.waitFor(() => expect(onError).toHaveBeenCalledWith(fault));
});

test('paging lists a grouped entry once, though it gets its turn meanwhile', async () => {
  const adapter = open(memory());
  const { lookup } = adapter.capabilities;
  const first = record('first', { group: 'g' });
  await send(adapter, first, record('second', { group: 'g' }), record('plain'));
  const page = await lookup.list('q', { state: 'ready', max: 2, maxBytes: 1e6 });
  await lookup.cancel('q', first.id);
  const rest = await lookup.list('q', { state: 'ready', max: 2, maxBytes: 1e6, cursor: page.next });
  expect([...page.records, ...rest.records].map(({ body }) => body)).toEqual(['first', 'second', 'plain']);
});

test('includeDelayed reaches past the many delayed entries of a group that is held', async () => {
  const adapter = open(memory());
  const behind = Array.from({ length: 100 }, (_, index) => record(`g${index}`, { group: 'g', delay: 10 + index }));
  await send(adapter, record('first', { group: 'g' }), ...behind, record('last', { delay: 500 }));
  const held = await claim(adapter);
  expect((await claim(adapter, { includeDelayed: true })).map(({ body }) => body)).toEqual(['last']);
  await remove(adapter, held);
  expect((await claim(adapter, { includeDelayed: true })).map(({ id }) => id)).toEqual(behind.map(({ id }) => id));
});
