import type { Transaction } from '@ackord/core';
import { casesOf } from '../case.ts';
import { equal, fails, labels } from '../harness/checks.ts';
import { bodies, HOUR, record, SHORT_LEASE } from '../harness/store.ts';
import { QUEUE } from '../harness/trial.ts';
import { keep } from './unique.ts';
import { expectWake } from './watch.ts';

export const transactionCases = casesOf({ law: 21, needs: ['transactions'] }, [
  {
    title: 'a send exists only once its transaction commits, which wakes the watchers',
    async run(t) {
      const [store, app] = [await t.open(), await t.openConnection()];
      const transactions = store.capability('transactions');
      await app.query('BEGIN');
      await transactions.send(app, QUEUE, [record('rolled back')]);
      await app.query('ROLLBACK');
      await app.query('BEGIN');
      await transactions.send(app, QUEUE, [record('a'), record('b'), record('later', { delay: HOUR })]);
      await store.expectStats({}, 'before the commit');
      await expectWake(t, 'the commit', () => app.query('COMMIT'));
      equal(bodies(await store.drain()), ['a', 'b'], 'the queue');
      await store.expectStats({ delayed: 1 }, 'at the end');
    },
  },
  {
    title: 'a send is one query, issued before the call returns',
    async run(t) {
      const [store, app] = [await t.open(), await t.openConnection()];
      let queries = 0;
      const counted: Transaction = {
        query(...args) {
          queries++;
          return app.query(...args);
        },
      };
      await app.query('BEGIN');
      const sending = store
        .capability('transactions')
        .send(counted, QUEUE, [record('a'), record('b', { delay: HOUR })]);
      equal(queries, 1, 'the queries issued when send returns');
      await sending;
      equal(queries, 1, 'the queries issued in all');
      await app.query('COMMIT');
      await store.expectStats({ ready: 1, delayed: 1 }, 'after the commit');
    },
  },
  {
    title: 'an open transaction blocks no consumer, and its record is not passed over once it commits',
    async run(t) {
      const [store, app] = [await t.open(), await t.openConnection()];
      await app.query('BEGIN');
      await store.capability('transactions').send(app, QUEUE, [record('slow')]);
      await store.send(...labels(30));
      equal(bodies(await store.drain({ max: 5 })), labels(30), 'the records sent meanwhile');
      await app.query('COMMIT');
      await store.expect(['slow'], 'the claim after the commit');
    },
  },
  {
    title: 'an open transaction that sent to a group or key does not block its holder, and is not stranded',
    needs: ['groups', 'unique'],
    async run(t) {
      const [store, app] = [await t.open(), await t.openConnection()];
      const round = (n: number) => [
        record(`group ${n}`, { group: 'g' }),
        record(`key ${n}`, { unique: { key: 'k', onDuplicate: 'replace' } }),
      ];
      await store.send(...round(1));
      const held = await store.take(2);
      await app.query('BEGIN');
      await store.capability('transactions').send(app, QUEUE, round(2));
      equal(await store.renew(held, HOUR), ['done', 'done'], 'the renewal');
      await store.remove(...held);
      await store.expectNone('before the commit');
      await app.query('COMMIT');
      equal(bodies(await store.take(2)).sort(), ['group 2', 'key 2'], 'the records after the commit');
    },
  },
  {
    title: 'a rolled-back send leaves its unique key free',
    needs: ['unique'],
    async run(t) {
      const [store, app] = [await t.open(), await t.openConnection()];
      await app.query('BEGIN');
      await store.capability('transactions').send(app, QUEUE, [keep('rolled back')]);
      await app.query('ROLLBACK');
      equal(await store.send(keep('a')), [{ status: 'stored' }], 'the next send');
    },
  },
  {
    title: 'run commits the work with the remove, and its transaction then refuses queries',
    async run(t) {
      const store = await t.open();
      const transactions = store.capability('transactions');
      await store.send('a');
      const [held] = await store.expect(['a'], 'the claim');
      let kept: Transaction | undefined;
      const work = async (transaction: Transaction) => {
        kept = transaction;
        await transactions.send(transaction, QUEUE, [record('follow-up')]);
        equal(await store.renew([held], HOUR), ['done'], 'a renewal while the work runs');
        await store.expectStats({ active: 1 }, 'while the work runs');
      };
      equal(await transactions.run(QUEUE, held.receipt, work, t.signal), 'done', 'the status');
      await store.expectStats({ ready: 1 }, 'after the commit');
      await fails(() => kept?.query('SELECT 1'), Error, 'a query after the end');
    },
  },
  {
    title: 'run rolls back if the work throws or the signal aborts, and the record stays held',
    async run(t) {
      const store = await t.open();
      const transactions = store.capability('transactions');
      await store.send('a');
      const [held] = await store.expect(['a'], 'the claim');
      const controller = new AbortController();
      const runThen = (end: () => unknown) => () => {
        const work = (transaction: Transaction) => transactions.send(transaction, QUEUE, [record('no')]).then(end);
        return transactions.run(QUEUE, held.receipt, async (each) => void (await work(each)), controller.signal);
      };
      const throwing = runThen(() => Promise.reject(new RangeError('from the work')));
      await fails(throwing, RangeError, 'a run whose work throws');
      const aborting = runThen(() => controller.abort());
      await fails(aborting, Error, 'a run whose signal aborts');
      await store.expectStats({ active: 1 }, 'after both');
      await store.remove(held);
    },
  },
  {
    title: 'run rolls back if another has taken the record meanwhile',
    needs: ['lapses'],
    async run(t) {
      const [store, other] = [await t.open(), await t.open()];
      const transactions = store.capability('transactions');
      await store.send('a');
      const [held] = await store.expect(['a'], 'the claim', { lease: SHORT_LEASE });
      const work = async (transaction: Transaction) => {
        await transactions.send(transaction, QUEUE, [record('no')]);
        await other.expect(['a'], 'the claim after the lapse');
      };
      equal(await transactions.run(QUEUE, held.receipt, work, t.signal), 'lost', 'the status');
      await store.expectStats({ active: 1 }, 'after the rollback');
    },
  },
  {
    title: "however many transactions run, the adapter's other calls get through",
    async run(t) {
      const store = await t.open();
      await store.send(...labels(25));
      const held = await store.take(25);
      let [started, open] = [0, false];
      const work = async () => {
        started++;
        await t.until('the other calls', () => open);
      };
      const others = async () => {
        await t.until('a transaction to start', () => started > 0);
        await store.send('other');
        await store.renew(held, HOUR);
        await store.remove(...(await store.expect(['other'], 'a claim meanwhile')));
        open = true;
      };
      const runs = held.map(({ receipt }) => store.capability('transactions').run(QUEUE, receipt, work, t.signal));
      await Promise.all([others(), ...runs]);
      await store.expectStats({}, 'at the end');
    },
  },
]);
