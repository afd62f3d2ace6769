import type { ListedRecord, MessageState, PageRequest } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, check, equal, labels, like, onceEach } from '../harness/checks.ts';
import { bodies, HOUR, record, SHORT_LEASE, type Store } from '../harness/store.ts';
import { grouped } from './groups.ts';
import { KEY, keep } from './unique.ts';
import { expectWake } from './watch.ts';

async function* pages(store: Store, state: MessageState, limits?: Partial<PageRequest>) {
  const request = { state, max: 4, maxBytes: 2 ** 23, ...limits };
  let cursor: string | undefined;
  do {
    const { records, next } = await store.capability('lookup').list(store.queue, { ...request, cursor });
    check(records.length <= request.max, `a page of at most ${request.max}`, records.length);
    for (const listed of records) equal(listed.state, state, `the state of "${listed.body.slice(0, 20)}"`);
    check(next === undefined || next !== cursor, 'the cursor to move on', next);
    yield records;
    cursor = next;
  } while (cursor !== undefined);
}

async function listAll(store: Store, state: MessageState): Promise<string[]> {
  const all: ListedRecord[] = [];
  for await (const page of pages(store, state)) all.push(...page);
  return bodies(all);
}

export const lookupCases = casesOf({ law: 'lookup', needs: ['lookup'] }, [
  {
    title: 'list pages through each state, ready in claim order and delayed by due time, and claims nothing',
    async run(t) {
      const store = await t.open();
      equal(await listAll(store, 'ready'), [], 'the list of an unknown queue');
      const delayed = labels(9, 'd').map((body, index) => record(body, { delay: HOUR * (index + 1) }));
      await store.send(...labels(6, 'h'), ...labels(11), ...delayed.reverse());
      const held = await store.take(6);
      await store.release(...held.slice(5));
      equal(await listAll(store, 'ready'), ['h5', ...labels(11)], 'the ready list');
      equal(await listAll(store, 'delayed'), labels(9, 'd'), 'the delayed list');
      onceEach(await listAll(store, 'active'), labels(5, 'h'), 'the active records');
      await store.expectStats({ ready: 12, delayed: 9, active: 5 }, 'after listing');
    },
  },
  {
    title: 'an entry that stays is listed exactly once, though others are removed between pages',
    async run(t) {
      const store = await t.open();
      const at = (await store.now()) + HOUR;
      for (const state of ['ready', 'delayed'] as const) {
        await store.send(...labels(18).map((body) => record(body, state === 'delayed' ? { at } : {})));
        const listed: string[] = [];
        for await (const page of pages(store, state)) {
          listed.push(...bodies(page));
          for (const { id } of page.slice(1)) await store.capability('lookup').cancel(store.queue, id);
        }
        onceEach(listed, labels(18), `the ${state} records`);
      }
    },
  },
  {
    title: 'a page stops at about maxBytes',
    async run(t) {
      const store = await t.open();
      await store.send(...labels(8).map((label) => label.padEnd(100_000, label)));
      let count = 0;
      for await (const page of pages(store, 'ready', { max: 1000, maxBytes: 150_000 })) {
        between(page.length, 0, 3, 'the number of 100 kB records in a page of 150 kB');
        count += page.length;
      }
      equal(count, 8, 'the number listed');
    },
  },
  {
    title: 'get finds an entry in any state, on its own queue only',
    async run(t) {
      const store = await t.open();
      const lookup = store.capability('lookup');
      const at = (await store.now()) + HOUR;
      const sent = { active: record('a'), ready: record('r'), delayed: record('d', { at }) };
      await store.send(...Object.values(sent));
      const held = await store.take(1);
      for (const [state, { id, envelope, body }] of Object.entries(sent)) {
        like(await lookup.get(store.queue, id), { id, envelope, body, state }, `the ${state} entry`);
      }
      like(await lookup.get(store.queue, sent.delayed.id), { dueAt: at }, 'the delayed entry');
      equal(await lookup.get('other', sent.ready.id), undefined, 'a get on another queue');
      await store.remove(...held);
      equal(await lookup.get(store.queue, sent.active.id), undefined, 'a removed entry');
    },
  },
  {
    title: 'an entry that fell due, or whose lease ran out, is ready before anyone claims',
    needs: ['lapses'],
    async run(t) {
      const store = await t.open();
      const lookup = store.capability('lookup');
      const [lapsed, due] = [record('lapsed'), record('due', { delay: 50 })];
      await store.send(lapsed);
      await store.take(1, { lease: SHORT_LEASE });
      await store.send(due);
      await t.until('both to be ready', async () => (await store.stats()).ready === 2);
      for (const { id, body } of [lapsed, due]) like(await lookup.get(store.queue, id), { state: 'ready' }, body);
      onceEach(await listAll(store, 'ready'), ['lapsed', 'due'], 'the ready records');
      equal([await listAll(store, 'active'), await listAll(store, 'delayed')], [[], []], 'the other lists');
      equal(await lookup.cancel(store.queue, lapsed.id), true, 'the cancel of the lapsed one');
      equal(bodies(await store.drain()), ['due'], 'what is left');
    },
  },
  {
    title: 'cancel deletes one ready or delayed entry, and never a held one',
    async run(t) {
      const store = await t.open();
      const cancel = ({ id }: { id: string }) => store.capability('lookup').cancel(store.queue, id);
      const [held, ready, delayed, twin] = [record('h'), record('r'), record('d', { delay: HOUR }), record('twin')];
      await store.send(held, ready, delayed, twin, twin);
      const claimed = await store.take(1);
      const answers = [];
      for (const target of [held, ready, delayed, twin, ready, record('unknown')]) answers.push(await cancel(target));
      equal(answers, [false, true, true, true, false, false], 'cancels of held, ready, delayed, twin, gone, unknown');
      await store.expectStats({ ready: 1, active: 1 }, 'after the cancels');
      await store.remove(...claimed);
      equal(bodies(await store.drain()), ['twin'], 'what is left');
    },
  },
  {
    title: 'of a cancel and a claim that race, exactly one gets the entry',
    async run(t) {
      const [store, other] = [await t.open(), await t.open()];
      const sent = labels(40).map((body) => record(body));
      await store.send(...sent);
      const cancelled: string[] = [];
      const cancelAll = async () => {
        for (const { id, body } of sent)
          if (await other.capability('lookup').cancel(store.queue, id)) cancelled.push(body);
      };
      const [claimed] = await Promise.all([store.drain({ max: 1 }), cancelAll()]);
      onceEach([...bodies(claimed), ...cancelled], labels(40), 'the records, claimed or cancelled');
    },
  },
  {
    title: 'reschedule moves a waiting entry either way and wakes the watchers, but leaves a held one',
    async run(t) {
      const store = await t.open();
      const lookup = store.capability('lookup');
      const sent = record('a');
      const target = { id: sent.id };
      equal(await lookup.reschedule(store.queue, target, {}), false, 'rescheduling an unknown entry');
      await store.send(sent);
      const at = (await store.now()) + HOUR;
      equal(await lookup.reschedule(store.queue, target, { at }), true, 'rescheduling a ready entry');
      like(await lookup.get(store.queue, sent.id), { state: 'delayed', dueAt: at }, 'the entry');
      await expectWake(t, 'a reschedule', () => lookup.reschedule(store.queue, target, {}));
      await store.expect(['a'], 'the claim');
      equal(await lookup.reschedule(store.queue, target, { delay: HOUR }), false, 'rescheduling a held entry');
      await store.expectStats({ active: 1 }, 'at the end');
    },
  },
  {
    title: 'reschedule finds an entry by its unique key, and cancel frees the key',
    needs: ['unique'],
    async run(t) {
      const store = await t.open();
      const lookup = store.capability('lookup');
      const first = keep('first');
      await store.send(first);
      await lookup.cancel(store.queue, first.id);
      equal(await lookup.reschedule(store.queue, { key: KEY }, {}), false, 'rescheduling a cancelled key');
      equal(await store.send(keep('second', { delay: HOUR })), [{ status: 'stored' }], 'a send after the cancel');
      equal(await lookup.reschedule(store.queue, { key: KEY }, { delay: 10 }), true, 'rescheduling by key');
      await store.expect(['second'], 'the claim');
    },
  },
  {
    title: 'entries behind a group are listed, cancel frees a group, and reschedule keeps a place in it',
    needs: ['groups'],
    async run(t) {
      const store = await t.open();
      const lookup = store.capability('lookup');
      const sent = [grouped('a0'), grouped('a1'), grouped('a2'), grouped('a3'), grouped('a4')] as const;
      await store.send(...sent);
      onceEach(await listAll(store, 'ready'), labels(5, 'a'), 'the ready records');
      await lookup.reschedule(store.queue, { id: sent[0].id }, { delay: HOUR });
      await lookup.reschedule(store.queue, { id: sent[3].id }, { delay: HOUR });
      await lookup.cancel(store.queue, sent[2].id);
      await store.expectNone('while the first of the group is delayed');
      await expectWake(t, "the cancel of a group's head", () => lookup.cancel(store.queue, sent[0].id));
      equal(bodies(await store.drain()), ['a1'], 'the group up to its next delayed entry');
      await lookup.reschedule(store.queue, { id: sent[3].id }, {});
      equal(bodies(await store.drain()), ['a3', 'a4'], 'the rest of the group');
    },
  },
]);
