import type { NewRecord } from '@ackord/core';
import { casesOf } from '../case.ts';
import { check, equal, labels, times } from '../harness/checks.ts';
import { bodies, HOUR, record, SHORT_LEASE } from '../harness/store.ts';
import { KEY } from './unique.ts';
import { expectWake } from './watch.ts';

/** A record in the group that its first letter names. */
export const grouped = (body: string, fields?: Partial<NewRecord>) =>
  record(body, { group: KEY.slice(1) + body.charAt(0), ...fields });

export const groupCases = casesOf({ law: 20, needs: ['groups'] }, [
  {
    title: 'only the first of a group can be claimed, and its removal sends the next to the back',
    async run(t) {
      const store = await t.open();
      await store.send(grouped('a1'), grouped('a2'), grouped('b1'), 'plain', grouped('a3'));
      const [a1] = await store.expect(['a1', 'b1', 'plain'], 'the heads');
      await store.expectNone('while the heads are held');
      await store.expectStats({ ready: 2, active: 3 }, 'while the heads are held');
      await store.send('ahead');
      await store.remove(a1);
      const [, a2] = await store.expect(['ahead', 'a2'], 'the queue after the remove');
      await expectWake(t, "a group's head was removed", () => store.remove(a2));
      await store.expect(['a3'], 'the last of the group');
      const other = store.on('other');
      await other.send(grouped('a1'));
      await other.expect(['a1'], 'the same group on another queue');
    },
  },
  {
    title: 'the first stays first when it is released or put back',
    async run(t) {
      const store = await t.open();
      await store.send(grouped('a1'), grouped('a2'));
      await store.release(...(await store.expect(['a1'], 'the first claim')));
      await store.putBack((await store.expect(['a1'], 'the claim after a release'))[0]);
      await store.putBack((await store.expect(['a1'], 'the claim after a put-back'))[0], { delay: 100 });
      await store.putBack((await store.expect(['a1'], 'the claim after a short delay'))[0], { delay: HOUR });
      await store.send(grouped('a3'));
      await store.expectNone('while the first is delayed');
      await store.expectStats({ ready: 2, delayed: 1 }, 'while the first is delayed');
    },
  },
  {
    title: 'the first stays first when it lapses, and its stale remove frees nothing',
    needs: ['lapses'],
    async run(t) {
      const store = await t.open();
      await store.send(grouped('a1'), grouped('a2'));
      const [stale] = await store.expect(['a1'], 'the first claim', { lease: SHORT_LEASE });
      await store.expect(['a1'], 'the claim after the lapse', { max: 5 });
      await store.settle([{ kind: 'remove', receipt: stale.receipt }]);
      await store.expectNone('after the stale remove');
    },
  },
  {
    title: 'a delayed record joins its group when it falls due, ahead of any sent after that',
    timed: true,
    async run(t) {
      const store = await t.open();
      await store.send(
        grouped('a-never', { delay: HOUR }),
        grouped('a3', { delay: 300 }),
        grouped('a1'),
        grouped('a2'),
      );
      await t.sleep(320);
      await store.send(grouped('a4'));
      equal(bodies(await store.drain()), ['a1', 'a2', 'a3', 'a4'], 'the order of the group');
    },
  },
  {
    title: 'a delayed record with holdsPlace joins its group at once',
    async run(t) {
      const store = await t.open();
      await store.send(grouped('a1', { delay: 150, holdsPlace: true }), grouped('a2'));
      await store.send(grouped('b1', { delay: HOUR, holdsPlace: true }), grouped('b2'));
      await store.remove(...(await store.expect(['a1'], 'the first claim')));
      equal(bodies(await store.drain()), ['a2'], 'the rest');
    },
  },
  {
    title: 'includeDelayed takes a whole group in order, a delayed first and undue ones included',
    async run(t) {
      const store = await t.open();
      await store.send(grouped('a1'), grouped('a2'), grouped('a4', { delay: 3 * HOUR }));
      await store.send(grouped('a3', { delay: 2 * HOUR }));
      await store.putBack((await store.expect(['a1'], 'the claim'))[0], { delay: HOUR });
      equal(bodies(await store.drain({ includeDelayed: true })), ['a1', 'a2', 'a3', 'a4'], 'the order');
      await store.expectStats({}, 'at the end');
    },
  },
  {
    title: 'priority orders the heads of groups, and never reorders a group',
    needs: ['priority'],
    async run(t) {
      const store = await t.open();
      await store.send(grouped('a1'), grouped('a2', { priority: 9 }), 'plain', grouped('b1', { priority: 5 }));
      equal(bodies(await store.drain({ max: 1 })), ['b1', 'a1', 'a2', 'plain'], 'the order');
    },
  },
  {
    title: "one group's backlog does not hide another group",
    async run(t) {
      const store = await t.open();
      await store.send(...labels(3000, 'a').map((body) => grouped(body)), grouped('b0'));
      await store.expect(['a0'], 'the first claim');
      equal(bodies((await store.claim({ max: 1 })).records), ['b0'], 'the very next claim');
    },
  },
  {
    title: 'a purge empties a group, but leaves it blocked by its held record',
    async run(t) {
      const store = await t.open();
      await store.send(grouped('a1'), grouped('a2'), grouped('b1'), grouped('b2'));
      const [a1] = await store.expect(['a1'], 'the claim');
      equal(await store.adapter.purge(store.queue), 3, 'the number purged');
      await store.send(grouped('a3'), grouped('b3'));
      equal(bodies(await store.drain()), ['b3'], 'what can be claimed after the purge');
      await store.remove(a1);
      await store.expect(['a3'], 'the claim after the remove');
    },
  },
  {
    title: "a send that races the remove of its group's last record is not stranded",
    async run(t) {
      const [holder, sender] = [await t.open(), await t.open()];
      await sender.send(grouped('a'));
      let [held] = await holder.expect(['a'], 'the first claim');
      for (const body of labels(30, 'a')) {
        await Promise.all([holder.remove(held), sender.send(grouped(body))]);
        [held] = await holder.expect([body], 'the record that raced');
      }
    },
  },
  {
    title: 'racing connections hold each group one record at a time, in order',
    async run(t) {
      const sender = await t.open();
      const groups = ['a', 'b', 'c', 'd', 'e'];
      const seen: string[] = [];
      const busy = new Set<string>();
      const work = times(3, async () => {
        const store = await t.open();
        const step = async () => {
          const { records } = await store.claim({ max: 2 });
          for (const { body } of records) {
            check(!busy.has(body.charAt(0)), 'one holder for each group', `${body} beside an earlier one`);
            busy.add(body.charAt(0));
            seen.push(body);
          }
          await t.sleep(1);
          for (const { body } of records) busy.delete(body.charAt(0));
          if (records.length > 0) await store.remove(...records).then(step);
          return seen.length >= 60;
        };
        await t.until('all 60 records', step, () => seen);
      });
      const send = async () => {
        for (let round = 0; round < 12; round++) await sender.send(...groups.map((group) => grouped(group + round)));
      };
      await Promise.all([work, send()]);
      for (const group of groups) {
        const own = seen.filter((body) => body.startsWith(group));
        equal(own, labels(12, group), `the order of group ${group}`);
      }
    },
  },
]);
