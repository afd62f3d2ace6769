import { randomUUID } from 'node:crypto';
import { casesOf } from '../case.ts';
import { equal } from '../harness/checks.ts';
import { HOUR, record, type Store } from '../harness/store.ts';
import type { Trial } from '../harness/trial.ts';

/** Watches as an idle consumer does: it is listening, and its last claim found nothing. */
async function idleWatcher(t: Trial, store: Store) {
  const watcher = { wakes: 0, stop() {} };
  watcher.stop = store.adapter.watch(store.queue, () => watcher.wakes++);
  t.onEnd(watcher.stop);
  await t.until('a wake-up when listening starts', () => watcher.wakes > 0);
  await store.expectNone('by the idle watcher');
  return watcher;
}

/** Does `action` while another connection watches, which must be woken. */
export async function expectWake(t: Trial, after: string, action: () => Promise<unknown>): Promise<void> {
  const store = await t.open();
  const watcher = await idleWatcher(t, store);
  const before = watcher.wakes;
  await action();
  await t.until(`a wake-up after ${after}`, () => watcher.wakes > before);
  watcher.stop();
  await store.close();
}

export const watchCases = casesOf({ law: 14 }, [
  {
    title: 'a send, a release, a put-back and unclaim, if it has that, each wake a watcher on another connection',
    async run(t) {
      const store = await t.open();
      await expectWake(t, 'a send', () => store.send('a'));
      const [first] = await store.expect(['a'], 'the claim');
      await expectWake(t, 'a release', () => store.release(first));
      const [second] = await store.expect(['a'], 'the claim');
      await expectWake(t, 'a put-back', () => store.putBack(second));
      const { adapter, queue } = store;
      if (!adapter.unclaim) return;
      const claimId = randomUUID();
      await store.take(1, { claimId });
      await expectWake(t, 'unclaim', async () => adapter.unclaim?.(queue, claimId));
    },
  },
  {
    title: 'a watcher learns of a delayed send or put-back',
    async run(t) {
      const store = await t.open();
      await store.send('a');
      const [held] = await store.expect(['a'], 'the claim');
      const actions = {
        'a delayed send': () => store.send(record('b', { delay: 2 * HOUR })),
        'a delayed put-back': () => store.putBack(held, { delay: HOUR }),
      };
      for (const [what, action] of Object.entries(actions)) {
        await (t.guarantees.wakesForDelayed ? expectWake(t, what, action) : action());
      }
      await (await t.open()).expectStats({ delayed: 2 }, 'on another connection');
    },
  },
  {
    title: 'every watcher of a queue is woken, again and again, until it stops',
    async run(t) {
      const [sender, store] = [await t.open(), await t.open()];
      const watchers = [await idleWatcher(t, store), await idleWatcher(t, store)] as const;
      const [leaving, staying] = watchers;
      const sendAndWake = async (...awake: { wakes: number }[]) => {
        for (const watcher of watchers) watcher.wakes = 0;
        await sender.send('a');
        await t.until('each watcher to be woken', () => awake.every(({ wakes }) => wakes > 0));
        await store.drain();
      };
      await sendAndWake(leaving, staying);
      await sendAndWake(leaving, staying);
      leaving.stop();
      await sendAndWake(staying);
      equal(leaving.wakes, 0, 'the wake-ups of a watcher that stopped');
    },
  },
]);
