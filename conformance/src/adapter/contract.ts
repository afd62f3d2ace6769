import { randomUUID } from 'node:crypto';
import { getEventListeners } from 'node:events';
import { CAPABILITIES } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, check, equal, fails, labels, onceEach } from '../harness/checks.ts';
import { watchedClock } from '../harness/clocks.ts';
import { claimRequest, record } from '../harness/store.ts';

const firstToken = () => ({ sender: randomUUID(), sequence: 1 });

const declared = casesOf({ law: 'capabilities' }, [
  {
    title: 'it has a name, and exactly the capabilities that were declared',
    async run(t) {
      const { name, capabilities } = (await t.open()).adapter;
      check(typeof name === 'string' && name, 'a name', name);
      const claimed = CAPABILITIES.filter((capability) => capabilities[capability]);
      onceEach(claimed, t.subject.capabilities, 'the capabilities');
    },
  },
]);

const limits = casesOf({ law: 13 }, [
  {
    title: 'a claim holds no more than max, and leaves the rest to others',
    async run(t) {
      const store = await t.open();
      await store.send(...labels(10));
      await store.take(1);
      await store.take(3);
      await store.expectStats({ ready: 6, active: 4 }, 'after claims of 1 and 3');
      await store.take(6, { max: 5000 });
    },
  },
  {
    title: 'a claim stops at about maxBytes, but takes the first record whatever its size',
    async run(t) {
      const store = await t.open();
      await store.send(...labels(10).map((label) => label.padEnd(100_000, label)));
      equal((await store.claim({ maxBytes: 1 })).records.length, 1, 'the size of a claim with a maxBytes of 1');
      const { length } = (await store.claim({ maxBytes: 150_000 })).records;
      between(length, 1, 3, 'the number of 100 kB records in a claim of 150 kB');
      await store.expectStats({ ready: 9 - length, active: 1 + length }, 'after both claims');
    },
  },
]);

const closing = casesOf({ law: 15 }, [
  {
    title: 'close ends calls and timers within 2 s, refuses later calls, and may be repeated',
    timed: true,
    async run(t) {
      const clock = watchedClock();
      const store = await t.open({ clock });
      store.adapter.watch(store.queue, () => {});
      await store.send('a');
      const underWay = Promise.allSettled([store.send('b'), store.stats()]);
      const elapsed = t.stopwatch();
      await Promise.all([store.close(), store.close(), underWay]);
      t.inTime(elapsed(), 2000, 'close and the calls under way to end');
      await fails(() => store.send('c'), Error, 'a send after close');
      await store.close();
      equal(clock.timers.size, 0, 'the timers left on its clock');
    },
  },
]);

const calls = casesOf({ law: 'contract' }, [
  {
    title: 'a claim on an empty queue does not wait',
    timed: true,
    async run(t) {
      const store = await t.open();
      await store.expectNone('on an unknown queue');
      const elapsed = t.stopwatch();
      for (let claims = 0; claims < 5; claims++) await store.expectNone('on an empty queue');
      t.inTime(elapsed(), 500, 'five empty claims');
    },
  },
  {
    title: 'a call whose signal has already aborted changes nothing',
    async run(t) {
      const store = await t.open();
      const { adapter, queue } = store;
      await store.send('a');
      const signal = AbortSignal.abort();
      await fails(() => adapter.send(queue, [record('b')], firstToken(), signal), Error, 'an aborted send');
      await fails(() => adapter.claim(queue, claimRequest(), signal), Error, 'an aborted claim');
      await fails(() => adapter.purge(queue, signal), Error, 'an aborted purge');
      await store.expectStats({ ready: 1 }, 'after the aborted calls');
    },
  },
  {
    title: 'calls leave no listener on their signal, and its later abort undoes nothing',
    async run(t) {
      const store = await t.open();
      const { adapter, queue } = store;
      const controller = new AbortController();
      const { signal } = controller;
      await adapter.send(queue, [record('a')], firstToken(), signal);
      const [held] = (await adapter.claim(queue, claimRequest(), signal)).records;
      check(held, 'the record to be claimed', held);
      await adapter.renew(queue, [held.receipt], 120_000, signal);
      await Promise.all([adapter.stats(queue, signal), adapter.queues(signal), adapter.time?.(signal)]);
      await adapter.purge(queue, signal);
      equal(getEventListeners(signal, 'abort').length, 0, 'the listeners left');
      controller.abort();
      await store.remove(held);
    },
  },
  {
    title: 'a store that is already set up opens with migrate: false',
    async run(t) {
      await (await t.open()).send('a');
      await (await t.open({ migrate: false })).expect(['a'], 'the claim');
    },
  },
  {
    title: 'time and diagnose, if it has them, answer in the stated form',
    async run(t) {
      const store = await t.open();
      const now = await store.now();
      between(now, Date.now() - 86_400_000, Date.now() + 86_400_000, 'the time in epoch milliseconds');
      for (const finding of (await store.adapter.diagnose?.()) ?? []) {
        const { check: name, level, message } = finding;
        check(name && message && ['ok', 'warning', 'error'].includes(level), 'a check, a level and a message', finding);
      }
    },
  },
]);

export const contractCases = [...declared, ...limits, ...closing, ...calls];
