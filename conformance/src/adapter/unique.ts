import { randomUUID } from 'node:crypto';
import type { ClaimedRecord, NewRecord } from '@ackord/core';
import { casesOf } from '../case.ts';
import { equal, labels, like, times } from '../harness/checks.ts';
import { bodies, HOUR, record, SHORT_LEASE, type Store } from '../harness/store.ts';
import { expectWake } from './watch.ts';

/** The longest key, with every kind of character. */
export const KEY = 'Az09_-.:#'.padEnd(256, 'k');

export const keep = (body: string, fields?: Partial<NewRecord>) =>
  record(body, { unique: { key: KEY, onDuplicate: 'keep' }, ...fields });
const replace = (body: string, fields?: Partial<NewRecord>) =>
  record(body, { unique: { key: KEY, onDuplicate: 'replace' }, ...fields });

async function expectKeyFree(store: Store, when: string): Promise<ClaimedRecord> {
  equal(await store.send(keep('fresh')), [{ status: 'stored' }], `a send with the key ${when}`);
  return (await store.expect(['fresh'], `the claim ${when}`))[0];
}

export const uniqueCases = casesOf({ law: 19, needs: ['unique'] }, [
  {
    title: 'keep stores nothing while the key waits or is held, and names the survivor',
    async run(t) {
      const store = await t.open();
      const [first, twin] = [keep('first'), replace('twin')];
      const existing = { status: 'existing', id: first.id };
      equal(await store.send(first, keep('second')), [{ status: 'stored' }, existing], 'a batch with one key twice');
      equal(await store.send(keep('third')), [existing], 'a keep while it waits');
      await store.expect(['first'], 'the claim');
      equal(await store.send(keep('fourth')), [existing], 'a keep while it is held');
      await store.send(twin);
      equal(await store.send(keep('fifth')), [{ status: 'existing', id: twin.id }], 'a keep while both exist');
      await store.expectStats({ ready: 1, active: 1 }, 'with one held and one waiting');
    },
  },
  {
    title: 'replace gives the waiting one the new envelope and body, and keeps its id and place',
    async run(t) {
      const store = await t.open();
      const first = replace('first');
      const replaced = { status: 'replaced', id: first.id };
      equal((await store.send('before', first, replace('second'), 'after'))[2], replaced, 'a replace in one batch');
      equal(await store.send(replace('third', { envelope: '[3]' })), [replaced], 'a later replace');
      const [, survivor] = await store.expect(['before', 'third', 'after'], 'the queue');
      like(survivor, { id: first.id, envelope: '[3]' }, 'the survivor');
      await store.expectNone('after the survivor');
    },
  },
  {
    title: 'replace gives the waiting one the new time, later or earlier',
    async run(t) {
      const store = await t.open();
      await store.send(replace('now'));
      await store.send(replace('later', { delay: HOUR }));
      await store.expectNone('after a delayed replace');
      await store.expectStats({ delayed: 1 }, 'after a delayed replace');
      await expectWake(t, 'a replace that is due now', () => store.send(replace('now again')));
      await store.expect(['now again'], 'the claim');
      await store.expectStats({ active: 1 }, 'at the end');
    },
  },
  {
    title: 'replace gives the waiting one the new priority',
    needs: ['priority'],
    async run(t) {
      const store = await t.open();
      await store.send('plain', replace('low', { priority: -1 }));
      await store.send(replace('high', { priority: 1 }));
      equal(bodies(await store.drain()), ['high', 'plain'], 'the queue');
    },
  },
  {
    title: "replace clears the waiting one's lapses",
    needs: ['lapses'],
    async run(t) {
      const store = await t.open();
      await store.send(replace('old'));
      await store.take(1, { lease: 100 });
      await store.release(...(await store.expect(['old'], 'the claim after a lapse')));
      await store.send(replace('new'));
      equal((await store.expect(['new'], 'the claim'))[0].lapses, 0, 'its lapses');
    },
  },
  {
    title: 'the waiting one blocks nothing, and is claimed only once the held one is removed',
    async run(t) {
      const store = await t.open();
      await store.send(replace('held'));
      const [held] = await store.expect(['held'], 'the first claim');
      equal(await store.send(replace('twin')), [{ status: 'stored' }], 'a replace while it is held');
      await store.send('plain');
      await store.expect(['plain'], 'the record behind the twin');
      await expectWake(t, 'the held one was removed', () => store.remove(held));
      await store.expect(['twin'], 'the claim after the remove');
    },
  },
  {
    title: 'a delayed waiting one keeps its own time when the held one is removed',
    async run(t) {
      const store = await t.open();
      await store.send(replace('held'));
      const [held] = await store.expect(['held'], 'the claim');
      await store.send(replace('twin', { delay: HOUR }));
      await store.remove(held);
      await store.expectNone('after the remove');
      await store.expectStats({ delayed: 1 }, 'after the remove');
    },
  },
  {
    title: 'if the held one is released or put back, the newer survives, at the earlier time',
    async run(t) {
      const store = await t.open();
      await store.send(replace('first'));
      const [first] = await store.expect(['first'], 'the claim');
      const twin = replace('second', { delay: HOUR });
      await store.send(twin);
      await store.release(first);
      const [second] = await store.expect(['second'], 'the survivor of a release');
      equal(second.id, twin.id, "the survivor's id");
      await store.send(replace('third'));
      await store.putBack(second, { delay: HOUR });
      const [third] = await store.expect(['third'], 'the survivor of a put-back');
      const at = (await store.now()) + HOUR;
      await store.send(replace('fourth', { at: at + HOUR }));
      await store.putBack(third, { at });
      await store.expectStats({ delayed: 1 }, 'when both were delayed');
      const [fourth] = await store.expect(['fourth'], 'the delayed survivor', { includeDelayed: true });
      equal(fourth.dueAt, at, 'its dueAt');
    },
  },
  {
    title: 'if the held one lapses, the newer survives and is due at once',
    needs: ['lapses'],
    timed: true,
    async run(t) {
      const store = await t.open();
      await store.send(replace('held'));
      await store.take(1, { lease: 2 * SHORT_LEASE });
      await store.send(replace('twin', { delay: HOUR }));
      await store.expect(['twin'], 'the survivor');
      await store.expectStats({ active: 1 }, 'after the lapse');
    },
  },
  {
    title: 'a key stays taken through a put-back, and is free after a remove or a purge',
    async run(t) {
      const store = await t.open();
      const held = await expectKeyFree(store, 'at first');
      await store.putBack(held, { delay: HOUR });
      equal(await store.send(keep('again')), [{ status: 'existing', id: held.id }], 'a keep after the put-back');
      await store.adapter.purge(store.queue);
      await store.remove(await expectKeyFree(store, 'after a purge'));
      const last = await expectKeyFree(store, 'after a remove');
      await store.send(replace('twin'));
      equal(await store.adapter.purge(store.queue), 1, 'the purge of a waiting twin');
      equal(await store.send(keep('again')), [{ status: 'existing', id: last.id }], 'a keep while one is still held');
      await expectKeyFree(store.on('other'), 'on another queue');
    },
  },
  {
    title: 'a repeated send gets its first results again',
    async run(t) {
      const store = await t.open();
      const token = { sender: randomUUID(), sequence: 1 };
      const batch = [replace('a'), replace('b'), keep('c')];
      const results = await store.sendAs(token, batch);
      const repeated = await store.sendAs(token, batch);
      if (t.guarantees.sendTokens) equal(repeated, results, 'the results of the repeat');
      equal(bodies(await store.drain()), ['b'], 'the queue');
    },
  },
  {
    title: 'connections that race to send the same keys, in any order, store one of each',
    async run(t) {
      const stores = await times(4, () => t.open());
      const results = await Promise.all(
        stores.map((store, index) => {
          const batch = labels(25).map((key) => record(key, { unique: { key, onDuplicate: 'keep' } }));
          return store.send(...(index % 2 ? batch.reverse() : batch));
        }),
      );
      equal(results.flat().filter(({ status }) => status === 'stored').length, 25, 'the number stored');
      await stores[0]?.expectStats({ ready: 25 }, 'after the race');
    },
  },
  {
    title: 'a replace that races the remove of the held one is never lost or stranded',
    async run(t) {
      const [holder, sender] = [await t.open(), await t.open()];
      await sender.send(replace('first'));
      let [held] = await holder.expect(['first'], 'the first claim');
      for (const body of labels(30)) {
        await Promise.all([holder.remove(held), sender.send(replace(body))]);
        [held] = await holder.expect([body], 'the record that raced');
      }
      await holder.expectStats({ active: 1 }, 'at the end');
    },
  },
]);
