import { casesOf } from '../case.ts';
import { equal, labels, onceEach, times } from '../harness/checks.ts';
import { bodies, HOUR, record } from '../harness/store.ts';
import { QUEUE } from '../harness/trial.ts';
import { expectWake } from './watch.ts';

const TABLE = { name: 'things' };
const QUEUE_TABLE = { name: 'things', queue: QUEUE };
const create = (key: string, value: string) => ({ key, expected: undefined, value });

export const registryCases = casesOf({ law: 'registry', needs: ['registry'] }, [
  {
    title: 'swap creates, changes and deletes an entry only if it is as expected',
    async run(t) {
      const writer = await t.open();
      const registry = writer.capability('registry');
      equal(
        await registry.swap(TABLE, [create('a', '1'), create('b', '1'), create('c', '')]),
        [true, true, true],
        'creates',
      );
      const made = await registry.swap(TABLE, [
        create('c', 'taken'),
        { key: 'a', expected: '1', value: '2' },
        { key: 'd', expected: '', value: 'absent is not empty' },
        { key: 'b', expected: '1', value: undefined },
        { key: 'e', expected: undefined, value: undefined },
      ]);
      equal(made, [false, true, false, true, true], 'the changes made');
      equal(await registry.swap(TABLE, [{ key: 'a', expected: '1', value: undefined }]), [false], 'a stale delete');
      await writer.close();
      const reader = (await t.open()).capability('registry');
      equal(await reader.read(TABLE, ['c', 'b', 'a', 'd']), ['', undefined, '2', undefined], 'the values');
      equal(Object.fromEntries(await reader.list(TABLE)), { a: '2', c: '' }, 'the list');
    },
  },
  {
    title: 'keys and values are any text',
    async run(t) {
      const registry = (await t.open()).capability('registry');
      const texts = ['__proto__', '"\'\\ {a,b} NULL', '😀 é', '1', '1.0', '漢'.repeat(512)];
      await registry.swap(
        TABLE,
        texts.map((text) => create(text, text)),
      );
      equal(await registry.read(TABLE, texts), texts, 'the values');
      equal(await registry.list(TABLE), new Map(texts.map((text) => [text, text])), 'the list');
    },
  },
  {
    title: 'tables share nothing across names, queues and namespaces, are no queues, and outlive a purge',
    async run(t) {
      const store = await t.open();
      const registry = store.capability('registry');
      const tables = [TABLE, { name: 'others' }, QUEUE_TABLE, { ...QUEUE_TABLE, queue: 'other' }];
      for (const [index, table] of tables.entries()) await registry.swap(table, [create('key', `${index}`)]);
      await store.expectStats({}, 'of a queue that has a table');
      await store.adapter.purge(QUEUE);
      const elsewhere = (await t.open({ namespace: `${t.namespace}-b` })).capability('registry');
      for (const [index, table] of tables.entries()) {
        equal([...(await registry.list(table))], [['key', `${index}`]], "a table's entries");
        equal((await elsewhere.list(table)).size, 0, 'the size of that table in another namespace');
      }
    },
  },
  {
    title: 'a change stores its records, and wakes the watchers, only if it is made',
    async run(t) {
      const store = await t.open();
      const registry = store.capability('registry');
      const send = [record('a'), record('b'), record('later', { delay: HOUR })];
      await expectWake(t, 'a swap that sends', () => registry.swap(QUEUE_TABLE, [{ ...create('key', '1'), send }]));
      await registry.swap(QUEUE_TABLE, [{ ...create('key', '2'), send: [record('refused')] }]);
      equal(bodies(await store.drain()), ['a', 'b'], 'the queue');
      await store.expectStats({ delayed: 1 }, 'at the end');
    },
  },
  {
    title: 'of connections that race for one change, exactly one makes it and sends',
    async run(t) {
      const store = await t.open();
      const registries = await times(4, async () => (await t.open()).capability('registry'));
      let expected: string | undefined;
      for (const value of labels(15)) {
        const swaps = registries.map((each) =>
          each.swap(QUEUE_TABLE, [{ key: 'k', expected, value, send: [record(value)] }]),
        );
        equal((await Promise.all(swaps)).flat().filter(Boolean).length, 1, 'the number of winners');
        expected = value;
      }
      onceEach(bodies(await store.drain()), labels(15), 'the records');
    },
  },
]);
