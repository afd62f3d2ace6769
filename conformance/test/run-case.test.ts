import { memory } from '@ackord/adapter-memory';
import { CAPABILITIES, connect, untyped } from '@ackord/core';
import { expect, it, vi } from 'vitest';
import { join } from '../src/harness/peer.ts';
import { QUEUE } from '../src/harness/trial.ts';
import { applies, cases, runCase, wrapAdapter } from '../src/index.ts';
import { BROKEN } from './broken-adapters.ts';

const subject = (fields) => ({ name: 'memory', adapter: memory(), capabilities: ['lapses'], ...fields });
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

it('deletes what a failed case stored, and nothing else', async () => {
  const adapter = memory();
  const bystander = await connect({ adapter });
  await bystander.producer(QUEUE).send(untyped('mine'));
  const cleanUp = vi.fn();
  let namespace;
  const run = async (t) => {
    namespace = t.namespace;
    const peer = await join(t);
    await peer.sendAll(['held', 'ready']);
    await peer.send('delayed', { delay: '1h' });
    await peer.queue.pause();
    await (await t.open()).take(1);
    throw new Error('what was seen');
  };
  await expect(
    runCase({ law: 4, title: 'the title', run }, subject({ adapter, harness: { cleanUp } })),
  ).rejects.toThrow('Law 4 (In order) is broken: the title\nwhat was seen');
  const inspector = await connect({ adapter, namespace });
  expect(await inspector.queue(QUEUE).stats()).toMatchObject({ ready: 0, delayed: 0, active: 0 });
  expect(await inspector.queue(QUEUE).isPaused()).toBe(false);
  expect(await bystander.queue(QUEUE).stats()).toMatchObject({ ready: 1 });
  expect(cleanUp.mock.calls).toEqual([[namespace]]);
  await Promise.all([inspector.close(), bystander.close()]);
});

it('fails a case that never ends', async () => {
  const endless = { law: 1, title: 'hangs', run: () => new Promise(() => {}) };
  await expect(runCase(endless, subject({ harness: { patience: 50 } }))).rejects.toThrow('did not finish in 200 ms');
});

it('gives a missed time bound three tries, and an untimed case one', async () => {
  const run = vi.fn(async (t) => t.inTime(300, 250, 'a start'));
  await expect(runCase({ law: 5, title: 'late', timed: true, run }, subject())).rejects.toThrow('it took 300 ms');
  expect(run).toHaveBeenCalledTimes(3);
  await expect(runCase({ law: 5, title: 'late', run }, subject())).rejects.toThrow('it took 300 ms');
  expect(run).toHaveBeenCalledTimes(4);
});

it('leaves out of a time what the process could not run for', async () => {
  let elapsed;
  const run = async (t) => {
    const stopwatch = t.stopwatch();
    block(300);
    elapsed = stopwatch();
  };
  await runCase({ law: 5, title: 'stalls', run }, subject());
  expect(elapsed).toBeLessThan(30);
});

it('accepts of an adapter what it declared', async () => {
  const { change } = BROKEN.find(({ fault }) => fault === 'ignores send tokens');
  const vague = (inner) => ({
    ...change(inner),
    queues: async () => [],
    purge: (queue) => inner.purge(queue).then(() => 0),
  });
  const guarantees = { sendTokens: false, listsQueues: false, countsPurged: false };
  const modest = subject({ adapter: wrapAdapter(memory(), vague), guarantees });
  const chosen = cases.filter(({ law }) => law === 1 || law === 16);
  await expect(Promise.all(chosen.map((each) => runCase(each, modest)))).resolves.toHaveLength(chosen.length);
});

it.each(CAPABILITIES)('has cases for an adapter with %s, and for one without', (capability) => {
  const [having, lacking] = [CAPABILITIES, CAPABILITIES.filter((other) => other !== capability)].map((capabilities) =>
    cases.filter((each) => applies(each, subject({ capabilities }))),
  );
  expect(having.filter((each) => !lacking.includes(each))).not.toEqual([]);
  expect(lacking.filter((each) => !having.includes(each))).not.toEqual([]);
});
