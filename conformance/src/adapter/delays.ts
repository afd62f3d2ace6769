import { systemClock } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, check, equal, onceEach } from '../harness/checks.ts';
import { bodies, HOUR, record, SHORT_LEASE } from '../harness/store.ts';

const YEAR = 365 * 24 * HOUR;
/** Clocks that count whole milliseconds can disagree by this much. */
const ROUNDING = 2;

export const delayCases = casesOf({ law: 5 }, [
  {
    title: 'a delayed record can be claimed at its time and not before, and says when that was',
    timed: true,
    async run(t) {
      const store = await t.open();
      await store.send('retry');
      const [retry] = await store.expect(['retry'], 'the first claim');
      const before = await store.now();
      await store.send(record('delay', { delay: 400 }), record('at', { at: before + 400 }));
      await store.putBack(retry, { delay: 400 });
      const elapsed = t.stopwatch();
      const after = await store.now();
      const seen: string[] = [];
      await t.until('the three records', async () => {
        const { records, now } = await store.claim();
        for (const { body, dueAt } of records) {
          if (body === 'at') equal(dueAt, before + 400, 'the dueAt of a record sent with at');
          between(dueAt, before + 400 - ROUNDING, after + 400 + ROUNDING, `the dueAt of "${body}"`);
          check(now >= before + 400 - ROUNDING, `"${body}" not before 400 ms`, `${now - before} ms`);
        }
        return seen.push(...bodies(records)) >= 3;
      });
      t.inTime(elapsed(), 400 + t.guarantees.delayPrecision, 'records delayed by 400 ms');
      onceEach(seen, ['retry', 'delay', 'at'], 'the records');
    },
  },
  {
    title: 'a time in the past is due now, and is reported as it was given, also after a release',
    async run(t) {
      const store = await t.open();
      const at = (await store.now()) - HOUR;
      await store.send(record('past', { at }));
      const [held] = await store.expect(['past'], 'the claim');
      equal(held.dueAt, at, 'its dueAt');
      await store.release(held);
      const [again] = await store.expect(['past'], 'the claim after the release');
      equal(again.dueAt, at, 'its dueAt after the release');
    },
  },
  {
    title: 'records may wait for years, outlive their sender and block nothing',
    async run(t) {
      const [sender, store] = [await t.open(), await t.open()];
      const delays = [HOUR, 2 ** 31 - 1, 2 ** 31, 2 ** 32 + 1, 30 * YEAR];
      await sender.send(
        ...delays.map((delay) => record(`in ${delay} ms`, { delay })),
        record('in the year 2500', { at: Date.UTC(2500, 0) }),
        record('soon', { delay: 100 }),
      );
      await sender.close();
      await store.expect(['soon'], 'the first to fall due');
      await store.send('plain');
      await store.expect(['plain'], 'a record sent behind the delayed ones');
      await store.expectNone('while the rest wait');
      await store.expectStats({ delayed: 6, active: 2 }, 'while the rest wait');
    },
  },
  {
    title: 'due records join the back, in order of due time and then of arrival',
    timed: true,
    async run(t) {
      const store = await t.open();
      const at = (await store.now()) + 400;
      const elapsed = t.stopwatch();
      const second = ['z', 'x', 'y'].map((body) => record(body, { at: at + 20 })).reverse();
      await store.send(record('last', { at: at + 40 }), ...second, record('first', { at }), 'plain');
      t.inTime(elapsed(), 300, 'the send');
      await t.until('their times to pass', async () => (await store.now()) > at + 40);
      await store.expect(['plain'], 'the record that was ready all along');
      const compare = t.guarantees.dueOrder ? equal : onceEach;
      compare(bodies(await store.take(5)), ['first', 'y', 'x', 'z', 'last'], 'the due records');
    },
  },
  {
    title: "a claim gives the store's time, and a next due time that is not too late",
    async run(t) {
      const store = await t.open();
      const before = await store.now();
      await store.send(record('later', { at: before + 2 * HOUR }), record('sooner', { at: before + HOUR }));
      const { now, nextDueAt } = await store.claim();
      between(now, before - ROUNDING, (await store.now()) + ROUNDING, "the claim's time");
      between(nextDueAt, 0, before + HOUR, 'nextDueAt');
    },
  },
  {
    title: "the store's clock rules if it has one, and otherwise the clock that the adapter was given",
    async run(t) {
      const store = await t.open();
      const fast = await t.open({ clock: { ...systemClock, now: () => Date.now() + 2 * HOUR } });
      const { now } = await fast.claim();
      const expected = fast.adapter.time ? await store.now() : Date.now() + 2 * HOUR;
      between(now, expected - 60_000, expected + ROUNDING, 'the time of a claim on a machine whose clock is fast');
      if (!fast.adapter.time) return;
      await store.send('held', record('delayed', { delay: HOUR }));
      await store.expect(['held'], 'the claim');
      await fast.expectNone('on a machine whose clock is fast');
    },
  },
  {
    title: 'includeDelayed takes delayed records after the ready ones, and released they wait as before',
    async run(t) {
      const store = await t.open();
      const at = (await store.now()) + HOUR;
      await store.send(record('delayed', { at }), 'ready');
      await store.expect(['ready'], 'the first claim', { includeDelayed: true });
      const [delayed] = await store.expect(['delayed'], 'the second claim', { includeDelayed: true });
      equal(delayed.dueAt, at, 'its dueAt');
      await store.expectStats({ active: 2 }, 'while both are held');
      await store.release(delayed);
      await store.expectNone('after the delayed one was released');
      await store.expectStats({ delayed: 1, active: 1 }, 'after the release');
      const [again] = await store.expect(['delayed'], 'the third claim', { includeDelayed: true });
      equal(again.dueAt, at, 'its dueAt after the release');
      await store.remove(again);
      await store.expectStats({ active: 1 }, 'after it was removed');
    },
  },
  {
    title: 'a delayed record whose holder died still waits for its time',
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      await holder.send(record('delayed', { delay: HOUR }));
      await holder.expect(['delayed'], 'the claim', { includeDelayed: true, lease: SHORT_LEASE });
      await holder.close();
      await other.lapse();
      await other.expectNone('after the lapse');
      await other.expectStats({ delayed: 1 }, 'after the lapse');
    },
  },
]);
