import { casesOf } from '../case.ts';
import { equal, labels, onceEach } from '../harness/checks.ts';
import { bodies, record, SHORT_LEASE } from '../harness/store.ts';

const inOrder = casesOf({ law: 4 }, [
  {
    title: 'records are claimed in the order of their sends, within and across batches',
    async run(t) {
      const store = await t.open();
      const sent = labels(1200);
      await store.send(...sent.slice(0, 1));
      await store.send(...sent.slice(1, 1100));
      const first = await store.take(7);
      await store.remove(...first);
      await store.send(...sent.slice(1100));
      equal(bodies([...first, ...(await store.drain({ max: 64 }))]), sent, 'the order of the claims');
    },
  },
  {
    title: 'released records keep their place at the front',
    async run(t) {
      const store = await t.open();
      await store.send('a', 'b', 'c', 'd');
      const [a, b, c] = await store.expect(['a', 'b', 'c'], 'the first claim');
      await store.release(a, b, c);
      await store.expect(['a'], 'the front after a release');
      await store.expect(['b', 'c', 'd'], 'the rest');
    },
  },
  {
    title: 'records released one by one return in their old order, ahead of the rest',
    async run(t) {
      const store = await t.open();
      await store.send('a', 'b', 'c', 'd');
      const [a] = await store.expect(['a'], 'the first claim');
      const [b, c] = await store.expect(['b', 'c'], 'the second claim');
      for (const held of [b, a, c]) await store.release(held);
      const compare = t.guarantees.returnOrder ? equal : onceEach;
      compare(bodies(await store.take(3)), ['a', 'b', 'c'], 'the released records');
      await store.expect(['d'], 'the rest');
    },
  },
  {
    title: 'lapsed records return in their old order, ahead of the rest',
    needs: ['lapses'],
    timed: true,
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      await holder.send('a', 'b', 'c', 'd');
      await holder.expect(['a'], 'the first claim', { lease: 600 });
      await holder.expect(['b', 'c'], 'the second claim', { lease: SHORT_LEASE });
      await other.lapse();
      const compare = t.guarantees.returnOrder ? equal : onceEach;
      compare(bodies(await other.take(3)), ['a', 'b', 'c'], 'the lapsed records');
      await other.expect(['d'], 'the rest');
    },
  },
  {
    title: 'a record that is put back goes to the back',
    async run(t) {
      const store = await t.open();
      await store.send('a', 'b');
      const [a] = await store.expect(['a'], 'the first claim');
      await store.putBack(a);
      await store.send('c');
      for (const next of ['b', 'a', 'c']) await store.expect([next], 'the next record');
    },
  },
]);

const priority = casesOf({ law: 18, needs: ['priority'] }, [
  {
    title: 'higher priority is claimed first, and in order within one',
    async run(t) {
      const store = await t.open();
      const priorities = [0, -100, 9, 100, -1, 10, 1, -10];
      const round = (name: string) => priorities.map((priority) => record(`${priority}${name}`, { priority }));
      await store.send(...round('a'), 'plain');
      await store.send(...round('b'));
      const expected = '100a 100b 10a 10b 9a 9b 1a 1b 0a plain 0b -1a -1b -10a -10b -100a -100b'.split(' ');
      equal(bodies(await store.drain({ max: 3 })), expected, 'the order of the claims');
    },
  },
  {
    title: 'a record keeps its priority through a delay, a release and a put-back',
    async run(t) {
      const store = await t.open();
      await store.send(record('low', { priority: -5 }), 'plain', record('high', { priority: 5, delay: 30 }));
      await t.until('the delay to end', async () => (await store.stats()).delayed === 0);
      const [high, plain, low] = await store.expect(['high', 'plain', 'low'], 'the order after the delay');
      await store.release(low);
      await store.putBack(plain);
      await store.putBack(high, { delay: 30 });
      await t.until('the second delay to end', async () => (await store.stats()).delayed === 0);
      await store.expect(['high', 'plain', 'low'], 'the order after they returned');
    },
  },
  {
    title: 'a lapsed record keeps its priority, and a higher one overtakes it',
    needs: ['lapses'],
    async run(t) {
      const store = await t.open();
      await store.send(record('lapsed', { priority: 5 }));
      await store.expect(['lapsed'], 'the first claim', { lease: SHORT_LEASE });
      await store.send(record('equal', { priority: 5 }), record('higher', { priority: 6 }), 'plain');
      await store.lapse();
      await store.expect(['higher', 'lapsed', 'equal', 'plain'], 'the order after the lapse');
    },
  },
]);

export const orderCases = [...inOrder, ...priority];
