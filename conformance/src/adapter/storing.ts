import { randomUUID } from 'node:crypto';
import { casesOf } from '../case.ts';
import { check, equal, labels, like, onceEach, times } from '../harness/checks.ts';
import { bodies, PUT_BACK_ENVELOPE, record, SHORT_LEASE } from '../harness/store.ts';

const AWKWARD_TEXT = [
  '',
  ' padded ',
  '"quotes" \'and\' \\back\\slashes\\ \\u0000',
  "'); DROP TABLE messages; --",
  '{braces,NULL} [] $1 %s *',
  'END',
  '9007199254740993 0.30000000000000004 1e400',
  'é e\u0301 ß İ 漢字 😀 \u2028 \ufeff \uffff',
];

const stored = casesOf({ law: 1 }, [
  {
    title: 'a record is in the store when its send resolves, and outlives the sender',
    async run(t) {
      const [sender, reader] = [await t.open(), await t.open()];
      equal(await sender.send('a', 'b'), [{ status: 'stored' }, { status: 'stored' }], 'the results');
      await reader.expectStats({ ready: 2 }, 'on another connection, right after the send');
      await sender.close();
      await reader.expect(['a', 'b'], 'the records after the sender closed');
    },
  },
  {
    title: 'a send repeated with its token is harmless, on any connection and after its records have gone',
    async run(t) {
      const [first, second] = [await t.open(), await t.open()];
      const token = { sender: randomUUID(), sequence: 1 };
      const batch = [record('a'), record('b')];
      const results = await first.sendAs(token, batch);
      equal(await second.sendAs(token, batch), results, 'the results of the repeat');
      const drained = bodies(await first.drain());
      if (!t.guarantees.sendTokens) return onceEach([...new Set(drained)], ['a', 'b'], 'the records');
      equal(drained, ['a', 'b'], 'the records');
      await first.sendAs(token, batch);
      await first.expectNone('after a late repeat');
    },
  },
  {
    title: 'repeats that race, and stragglers, store nothing more, while other senders and sequences do',
    async run(t) {
      const stores = await times(3, () => t.open());
      const store = await t.open();
      const sender = randomUUID();
      const batches = labels(12).map((body) => [record(body)]);
      for (const [index, batch] of batches.entries()) {
        await Promise.all(stores.map((each) => each.sendAs({ sender, sequence: index + 1 }, batch)));
      }
      // The straggler's caller has gone, so it may be answered in any way.
      await store.sendAs({ sender, sequence: 9 }, batches[8] ?? []).catch(() => {});
      await store.sendAs({ sender: randomUUID(), sequence: 1 }, [record('other')]);
      const drained = bodies(await store.drain());
      onceEach(t.guarantees.sendTokens ? drained : [...new Set(drained)], [...labels(12), 'other'], 'the records');
    },
  },
]);

const atLeastOnce = casesOf({ law: 2 }, [
  {
    title: 'records that share an id are entries of their own',
    async run(t) {
      const store = await t.open();
      const twin = record('twin');
      await store.send(twin, twin);
      await store.send(twin);
      const [first, second, third] = await store.expect(['twin', 'twin', 'twin'], 'the entries');
      await store.remove(first);
      await store.release(second);
      await store.putBack(third);
      equal(bodies(await store.drain()), ['twin', 'twin'], 'the entries left after one was removed');
    },
  },
  {
    title: 'connections that race to send and claim get each record exactly once',
    async run(t) {
      const stores = await times(4, () => t.open());
      const sent = stores.map((_, index) => labels(100, `s${index}-`));
      const seen: string[] = [];
      await Promise.all(
        stores.flatMap((store, index) => [
          (async () => {
            for (let from = 0; from < 100; from += 10) await store.send(...(sent[index] ?? []).slice(from, from + 10));
          })(),
          t.until(
            'all 400 records',
            async () => seen.push(...bodies(await store.drain({ max: 7 }))) >= 400,
            () => seen.length,
          ),
        ]),
      );
      const store = await t.open();
      onceEach([...seen, ...bodies(await store.drain())], sent.flat(), 'the records');
      await store.expectStats({}, 'at the end');
    },
  },
  {
    title: 'a removed record returns neither when its lease would have ended nor when its connection closes',
    timed: true,
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      await holder.send('removed', 'marker');
      const [removed] = await holder.expect(['removed', 'marker'], 'the claim', { lease: 500 });
      await holder.remove(removed);
      await holder.close();
      await other.expect(['marker'], 'what returns');
      await other.expectNone('after the marker');
    },
  },
  {
    title: 'one settle can remove, release and put back records of several claims',
    async run(t) {
      const store = await t.open();
      await store.send('a', 'b', 'c', 'd');
      const [a, b] = await store.expect(['a', 'b'], 'the first claim');
      const [c] = await store.expect(['c', 'd'], 'the second claim');
      const statuses = await store.settle([
        { kind: 'putBack', receipt: a.receipt, record: { id: a.id, envelope: a.envelope, body: a.body } },
        { kind: 'remove', receipt: c.receipt },
        { kind: 'release', receipt: b.receipt },
      ]);
      equal(statuses, ['done', 'done', 'done'], 'the statuses');
      await store.expectStats({ ready: 2, active: 1 }, 'after the settle');
      onceEach(bodies(await store.drain()), ['a', 'b'], 'the records that came back');
    },
  },
  {
    title: 'a claim that nobody heard of is undone by unclaim if the adapter has that, and otherwise runs out',
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      const { adapter, queue } = holder;
      await holder.send(...labels(6));
      const kept = await other.take(1);
      const claimId = randomUUID();
      await holder.claim({ claimId, max: 3, ...(!adapter.unclaim && { lease: SHORT_LEASE }) });
      for (const id of [randomUUID(), claimId, claimId]) await adapter.unclaim?.(queue, id);
      // Closing may end holds by itself, so this is asked first.
      if (adapter.unclaim) await other.expectStats({ ready: 5, active: 1 }, 'after unclaim');
      await holder.close();
      const returned = await other.take(5);
      onceEach(bodies([...kept, ...returned]), labels(6), 'the records');
      if (adapter.unclaim) {
        equal(bodies(returned), labels(6).slice(1), 'their order');
        equal(Math.max(...returned.map(({ lapses }) => lapses)), 0, 'the most lapses');
      }
      await other.expectStats({ ready: 0, active: 6 }, 'with all of them held');
    },
  },
  {
    title: 'a claim that a driver replays strands nothing',
    async run(t) {
      const [holder, other] = [await t.open(), await t.open()];
      await holder.send(...labels(6));
      const request = { claimId: randomUUID(), max: 2, lease: SHORT_LEASE };
      await holder.claim(request);
      await holder.claim(request);
      await holder.close();
      onceEach(bodies(await other.take(6)), labels(6), 'the records');
    },
  },
]);

const intact = casesOf({ law: 3 }, [
  {
    title: 'id, envelope and body come back as they were given, also after a release, a delay and a put-back',
    async run(t) {
      const store = await t.open();
      const sent = AWKWARD_TEXT.map((text) => ({ ...record(text), envelope: `[${text}]` }));
      const takeAll = async () => (await store.take(sent.length)).sort((a, b) => a.id.localeCompare(b.id));
      const parts = (records: typeof sent) => records.map(({ id, envelope, body }) => ({ id, envelope, body }));
      await store.send(...sent.map((each, index) => Object.freeze(index % 2 ? { ...each, delay: 20 } : each)));
      const claimed = await takeAll();
      equal(parts(claimed), sent, 'the claimed records');
      await store.release(...claimed);
      const released = await takeAll();
      equal(parts(released), sent, 'the released records');
      for (const held of released) await store.putBack(held, { delay: 20 });
      const expected = sent.map((each) => ({ ...each, envelope: PUT_BACK_ENVELOPE }));
      equal(parts(await takeAll()), expected, 'the records that were put back');
    },
  },
  {
    title: 'a body of 24 MiB is stored whole, between its neighbours',
    async run(t) {
      const store = await t.open();
      const large = randomUUID()
        .slice(0, 32)
        .repeat((24 * 2 ** 20) / 32);
      const results = await store.send('before', large, 'after');
      equal(results, [{ status: 'stored' }, { status: 'stored' }, { status: 'stored' }], 'the results');
      const [before, middle, after] = bodies(await store.take(3, { max: 1 }));
      equal([before, after], ['before', 'after'], 'its neighbours');
      check(middle === large, `the same ${large.length} characters`, middle?.length);
    },
  },
]);

const bare = casesOf({ law: 'bare', needs: ['bare'] }, [
  {
    title: 'bytes with no envelope come back with none, and can be put back inside one',
    async run(t) {
      const store = await t.open();
      const body = Buffer.from([0, 255, 13, 10, 69, 78, 68, 13, 10, 128]).toString('base64');
      await store.send(record(body, { envelope: '' }));
      const [held] = await store.expect([body], 'the bare item');
      equal(held.envelope, '', 'its envelope');
      const wrapped = record('wrapped');
      await store.settle([{ kind: 'putBack', receipt: held.receipt, record: wrapped }]);
      like((await store.take(1))[0], wrapped, 'the record that was put back');
    },
  },
]);

export const storingCases = [...stored, ...atLeastOnce, ...intact, ...bare];
