import { casesOf } from '../case.ts';
import { between, equal, labels, onceEach } from '../harness/checks.ts';
import { bodies, HOUR, record, SHORT_LEASE, type Store } from '../harness/store.ts';
import type { Trial } from '../harness/trial.ts';

/** Names that a careless mapping to keys, channels or files would confuse. */
const NEIGHBOURS = 'q Q q.a q_a q-a q:a q:dead q:ready q:delayed q:1 . .. 0 __proto__'.split(' ');

async function expectQueues(t: Trial, store: Store, expected: string[]): Promise<void> {
  const listed = await store.adapter.queues();
  const required = t.guarantees.listsQueues ? expected : expected.filter((queue) => listed.includes(queue));
  onceEach(listed, required, 'the queues');
}

export const apartCases = casesOf({ law: 16 }, [
  {
    title: 'queues with similar or long names share nothing, and are listed by name',
    async run(t) {
      const store = await t.open({ namespace: t.namespace.padEnd(40, '_') });
      const names = [...NEIGHBOURS, ...['a', 'b'].map((end) => end.padStart(100, 'x'))];
      const queues = names.map((name) => store.on(name));
      for (const queue of queues) await queue.send(queue.queue, record('delayed', { delay: HOUR }));
      await expectQueues(t, store, names);
      for (const queue of queues) {
        await queue.expectStats({ ready: 1, delayed: 1 }, `of queue "${queue.queue}"`);
        equal(bodies(await queue.drain()), [queue.queue], `the records of queue "${queue.queue}"`);
        await store.adapter.purge(queue.queue);
      }
    },
  },
  {
    title: 'namespaces share nothing, though one name begins with the other',
    async run(t) {
      const places = [
        ['', 'a-b'],
        ['', 'a_b'],
        ['-a', 'b'],
        ['_a', 'b'],
        ['_A', 'b'],
      ] as const;
      const stores: Store[] = [];
      for (const [suffix, queue] of places) {
        const store = (await t.open({ namespace: t.namespace + suffix })).on(queue);
        await store.send(`${suffix} ${queue}`);
        await expectQueues(t, store, queue === 'a_b' ? ['a-b', 'a_b'] : [queue]);
        stores.push(store);
      }
      for (const [index, store] of stores.entries()) {
        await store.expectStats({ ready: 1 }, 'after other namespaces were purged');
        await store.release(...(await store.expect([places[index]?.join(' ') ?? ''], "the namespace's own record")));
        await store.adapter.purge(store.queue);
      }
    },
  },
  {
    title: 'stats counts each state exactly, on any connection, and changes nothing',
    async run(t) {
      const [store, observer] = [await t.open(), await t.open()];
      await observer.expectStats({}, 'of an unknown queue');
      await expectQueues(t, observer, []);
      await store.send('a', 'b', 'c', 'd', record('e', { delay: HOUR }));
      await observer.expectStats({ ready: 4, delayed: 1 }, 'after the send');
      const [a, b, c] = await store.expect(['a', 'b', 'c'], 'the claim');
      await observer.expectStats({ ready: 1, delayed: 1, active: 3 }, 'after the claim');
      await store.remove(a);
      await observer.expectStats({ ready: 1, delayed: 1, active: 2 }, 'after a remove');
      await store.release(b);
      await observer.expectStats({ ready: 2, delayed: 1, active: 1 }, 'after a release');
      await store.putBack(c, { delay: HOUR });
      await observer.expectStats({ ready: 2, delayed: 2 }, 'after a put-back');
      const [again] = await store.expect(['b', 'd'], 'the last claim');
      equal(again.lapses, 0, 'the lapses of a released record');
    },
  },
  {
    title: 'a record that has fallen due is counted once, and oldestReadyMs counts from then',
    async run(t) {
      const store = await t.open();
      const before = Date.now();
      await store.send(record('a', { delay: 100 }));
      await t.sleep(200);
      const { ready, delayed, oldestReadyMs } = await store.stats();
      if (t.guarantees.countsDueAsReady) equal({ ready, delayed }, { ready: 1, delayed: 0 }, 'the counts');
      equal(ready + delayed, 1, 'the number waiting');
      if (oldestReadyMs !== undefined) between(oldestReadyMs, 0, Date.now() - before - 98, 'oldestReadyMs');
    },
  },
  {
    title: 'a record whose lease has run out counts as ready before anyone claims, and is purged as one',
    needs: ['lapses'],
    async run(t) {
      const store = await t.open();
      await store.send('a');
      await store.take(1, { lease: SHORT_LEASE });
      await store.lapse();
      await store.expectStats({ ready: 1 }, 'after the lapse');
      await store.adapter.purge(store.queue);
      await store.expectNone('after the purge');
    },
  },
  {
    title: 'purge deletes the ready and delayed records of one queue, and leaves held ones with their holders',
    async run(t) {
      const [store, other] = [await t.open(), await t.open()];
      const neighbour = store.on(`${store.queue}:dead`);
      equal(await other.adapter.purge(store.queue), 0, 'the purge of an unknown queue');
      await neighbour.send('neighbour');
      await store.send('a', 'b', ...labels(5), record('delayed', { delay: HOUR }));
      const [a, b] = await store.expect(['a', 'b'], 'the claim');
      between(await other.adapter.purge(store.queue), t.guarantees.countsPurged ? 6 : 0, 6, 'the number purged');
      await store.expectStats({ active: 2 }, 'after the purge');
      await expectQueues(t, other, [store.queue, neighbour.queue]);
      await store.remove(a);
      await store.release(b);
      await store.send('after');
      equal(bodies(await store.drain()), ['b', 'after'], 'the records after the purge');
      await neighbour.expect(['neighbour'], 'the other queue');
    },
  },
]);
