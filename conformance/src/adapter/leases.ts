import type { ClaimedRecord, Outcome } from '@ackord/core';
import { casesOf } from '../case.ts';
import { check, equal, like, onceEach } from '../harness/checks.ts';
import { bodies, HOUR, PUT_BACK_ENVELOPE, putBackOutcome, SHORT_LEASE, type Store } from '../harness/store.ts';

/** Tries everything that a holder can do with a receipt that is no longer good. */
async function expectLost(store: Store, stale: ClaimedRecord): Promise<void> {
  const { receipt } = stale;
  equal(await store.renew([stale], SHORT_LEASE), ['lost'], 'the renewal of a stale receipt');
  const outcomes: Outcome[] = [{ kind: 'release', receipt }, putBackOutcome(stale), { kind: 'remove', receipt }];
  for (const outcome of outcomes) equal(await store.settle([outcome]), ['lost'], `a stale ${outcome.kind}`);
}

const oneHolder = casesOf({ law: 6 }, [
  {
    title: 'a held record is given to nobody else, nor to its holder again',
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      await holder.send('a', 'b');
      await holder.expect(['a'], 'the first claim');
      await other.expect(['b'], "the other connection's claim");
      await other.expectNone('while both are held');
      await holder.expectNone('by the holder');
    },
  },
  {
    title: 'renewals keep records of several claims held for many leases',
    timed: true,
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      const lease = 400;
      await holder.send('a', 'b');
      await other.stats();
      const held = [...(await holder.take(1, { lease })), ...(await holder.take(1, { lease }))];
      for (const elapsed = t.stopwatch(); elapsed() < 2.5 * lease; await t.sleep(50)) {
        equal(await holder.renew(held, lease), ['done', 'done'], 'the renewal');
        await other.expectNone('while the lease is renewed');
      }
      await holder.remove(...held);
    },
  },
  {
    title: 'a renewal may ask for a longer lease than the claim did',
    timed: true,
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      await holder.send('a');
      const held = await holder.take(1, { lease: 400 });
      equal(await holder.renew(held, HOUR), ['done'], 'the renewal');
      await t.sleep(600);
      await other.expectNone('after the first lease would have ended');
      await holder.remove(...held);
    },
  },
  {
    title: 'without lapses, a hold outlasts its lease for as long as its connection is open',
    lacks: 'lapses',
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      await holder.send('a');
      const held = await holder.take(1, { lease: SHORT_LEASE });
      await t.sleep(2 * SHORT_LEASE);
      await other.expectNone('after the lease');
      await holder.remove(...held);
    },
  },
]);

const recovered = casesOf({ law: 7 }, [
  {
    title: 'records return unchanged within one lease plus a second of their holder closing',
    timed: true,
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      await holder.send('a', 'b');
      const held = await holder.take(2, { lease: t.guarantees.holdsEndOnClose ? HOUR : SHORT_LEASE });
      const elapsed = t.stopwatch();
      await holder.close();
      const returned = await other.take(2);
      t.inTime(elapsed(), SHORT_LEASE + 1000, 'the records to return');
      const parts = (records: ClaimedRecord[]) => records.map(({ id, envelope, body }) => id + envelope + body);
      onceEach(parts(returned), parts(held), 'the records');
    },
  },
  {
    title: "a silent holder's records return when the lease ends, and not before",
    needs: ['lapses'],
    timed: true,
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      await holder.send('a');
      const before = Date.now();
      await holder.expect(['a'], 'the claim', { lease: 500 });
      const elapsed = t.stopwatch();
      await other.expect(['a'], 'what returns');
      check(Date.now() - before >= 498, 'the hold to last for its lease of 500 ms', Date.now() - before);
      t.inTime(elapsed(), 1500, 'the record to return');
    },
  },
  {
    title: 'a renewal keeps only the receipts that it names',
    needs: ['lapses'],
    timed: true,
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      await holder.send('kept', 'dropped');
      const [kept, dropped] = await holder.expect(['kept', 'dropped'], 'the claim', { lease: 400 });
      const elapsed = t.stopwatch();
      const returned = await t.until('the record that is not renewed', async () => {
        equal(await holder.renew([kept], 400), ['done'], 'the renewal');
        const { records } = await other.claim();
        return records.length > 0 ? records : undefined;
      });
      t.inTime(elapsed(), 1400, 'the record that is not renewed to return');
      equal(bodies(returned), ['dropped'], 'what returns');
      equal(await holder.renew([dropped, kept], 400), ['lost', 'done'], 'a renewal of both');
      await holder.remove(kept);
    },
  },
]);

const fenced = casesOf({ law: 8 }, [
  {
    title: 'once another holds the record, the old receipt is lost and changes nothing',
    needs: ['lapses'],
    async run(t) {
      const [old, next] = [await t.open(), await t.open()];
      await old.send('a');
      const [stale] = await old.expect(['a'], 'the first claim', { lease: SHORT_LEASE });
      const [current] = await next.expect(['a'], 'the claim after the lapse');
      await expectLost(old, stale);
      await t.sleep(SHORT_LEASE + 50);
      await old.expectNone('after the stale calls');
      await next.expectStats({ active: 1 }, 'after the stale calls');
      await next.release(current);
      like((await next.take(1))[0], { body: 'a', envelope: stale.envelope }, 'the record');
    },
  },
  {
    title: 'a receipt is lost once settled, though the same connection holds the record again',
    async run(t) {
      const store = await t.open();
      await store.send('a');
      const [released] = await store.expect(['a'], 'the first claim');
      await store.release(released);
      const [putBack] = await store.expect(['a'], 'the second claim');
      await expectLost(store, released);
      await store.putBack(putBack);
      const [current] = await store.expect(['a'], 'the third claim');
      await expectLost(store, putBack);
      await store.expectStats({ active: 1 }, 'after the stale calls');
      await store.remove(current);
    },
  },
  {
    title: 'a lost receipt neither revives its record nor spoils the rest of its batch',
    async run(t) {
      const store = await t.open();
      await store.send('a', 'b', 'c');
      const [a, b, c] = await store.expect(['a', 'b', 'c'], 'the claim');
      await store.remove(b);
      equal(await store.renew([a, b, c], HOUR), ['done', 'lost', 'done'], 'the renewal');
      const statuses = await store.settle([
        { kind: 'remove', receipt: a.receipt },
        putBackOutcome(b),
        { kind: 'release', receipt: c.receipt },
      ]);
      equal(statuses, ['done', 'lost', 'done'], 'the statuses');
      equal(bodies(await store.drain()), ['c'], 'what is left');
    },
  },
]);

const retried = casesOf({ law: 9 }, [
  {
    title: 'a put-back stores the new envelope, and keeps the id and the body',
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      await holder.send('now', 'soon', 'later');
      const [now, soon, later] = await holder.expect(['now', 'soon', 'later'], 'the claim');
      await holder.putBack(now);
      await holder.putBack(soon, { delay: 50 });
      await holder.putBack(later, { at: (await holder.now()) + HOUR });
      await holder.close();
      const [first, second] = await other.expect(['now', 'soon'], 'what comes back');
      like(first, { id: now.id, envelope: PUT_BACK_ENVELOPE, lapses: 0 }, 'the record put back for now');
      like(second, { id: soon.id, envelope: PUT_BACK_ENVELOPE, lapses: 0 }, 'the record put back with a delay');
      await other.expectStats({ delayed: 1, active: 2 }, 'at the end');
    },
  },
]);

const lapsesCounted = casesOf({ law: 17, needs: ['lapses'] }, [
  {
    title: 'each lapse is counted on its own record; a release keeps the count and a put-back clears it',
    async run(t) {
      const store = await t.open();
      await store.send('a');
      for (const lapses of [0, 1, 2]) {
        const [held] = await store.expect(['a'], 'the claim', { lease: 100 });
        equal(held.lapses, lapses, 'the lapses');
      }
      await store.lapse();
      await store.send('b');
      const [a, b] = await store.expect(['a', 'b'], 'the claim after three lapses');
      equal([a.lapses, b.lapses], [3, 0], 'the lapses');
      await store.release(a);
      const [released] = await store.expect(['a'], 'the claim after the release');
      equal(released.lapses, 3, 'the lapses after a release');
      await store.putBack(released);
      const [putBack] = await store.expect(['a'], 'the claim after the put-back');
      equal(putBack.lapses, 0, 'the lapses after a put-back');
    },
  },
]);

export const leaseCases = [...oneHolder, ...recovered, ...fenced, ...retried, ...lapsesCounted];
