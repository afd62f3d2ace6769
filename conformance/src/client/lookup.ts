import type { Message, Queue } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, equal, labels, like, onceEach } from '../harness/checks.ts';
import { Gate } from '../harness/inbox.ts';
import { compete, join } from '../harness/peer.ts';
import { bodies } from '../harness/store.ts';

async function listAll(queue: Queue, options: Parameters<Queue['list']>[0]): Promise<unknown[]> {
  const all: unknown[] = [];
  let cursor: string | undefined;
  do {
    const page = await queue.list({ ...options, limit: 4, ...(cursor && { cursor }) });
    between(page.messages.length, 0, 4, 'the size of a page');
    all.push(...bodies(page.messages));
    cursor = page.cursor;
  } while (cursor !== undefined && all.length < 1000);
  return all;
}

export const lookupCases = casesOf({ law: 'lookup', needs: ['lookup'] }, [
  {
    title: 'list pages by state and by predicate, and get finds a message in any state',
    async run(t) {
      const peer = await join(t);
      const active = await peer.send('active');
      await (await peer.consume(new Gate(t).wait, { concurrency: 1 })).count(1);
      const [ready] = await peer.sendAll(labels(25));
      const at = new Date(Date.now() + 3_600_000);
      const [delayed] = await peer.sendAll(labels(5, 'd'), { at });
      const { queue } = await join(t);
      equal(await listAll(queue, { state: 'ready' }), labels(25), 'the ready messages');
      equal(await listAll(queue, { state: 'delayed' }), labels(5, 'd'), 'the delayed messages');
      onceEach(await listAll(queue, {}), ['active', ...labels(25), ...labels(5, 'd')], 'the messages of every state');
      const where = ({ body }: Message) => /[34]$/.test(String(body));
      equal(await listAll(queue, { state: 'ready', where }), ['m3', 'm4', 'm13', 'm14', 'm23', 'm24'], 'the matches');
      like(await queue.get(active.id), { body: 'active', state: 'active' }, 'the active message');
      like(await queue.get(String(ready?.id)), { body: 'm0', state: 'ready', attempt: 1 }, 'a ready message');
      like(await queue.get(String(delayed?.id)), { body: 'd0', state: 'delayed', dueAt: at }, 'a delayed message');
      equal(await peer.client.queue('other').get(active.id), undefined, 'a get on another queue');
      equal(await queue.cancel(active.id), false, 'cancelling the active message');
    },
  },
  {
    title: 'a message is either cancelled or delivered, never both, while consumers compete for it',
    async run(t) {
      const { seen } = await compete(t, () => t.sleep(10), { concurrency: 1 });
      const admin = await join(t);
      const sent = await admin.sendAll(labels(60));
      const cancelled = [];
      for (const [index, { id }] of sent.entries()) {
        if (index % 3 && (await admin.queue.cancel(id))) cancelled.push(`m${index}`);
      }
      await admin.settled();
      onceEach([...seen.bodies, ...cancelled], labels(60), 'the messages, delivered or cancelled,');
    },
  },
  {
    title: 'reschedule makes a message run sooner or later, once, and creates nothing',
    async run(t) {
      const admin = await join(t);
      const [sooner, later] = [await admin.send('sooner', { delay: '1h' }), await admin.send('later')];
      equal(await admin.queue.reschedule(later.id, { at: Date.now() + 3_600_000 }), true, 'putting one off');
      const { seen } = await compete(t);
      equal(await admin.queue.reschedule(sooner.id, { delay: 0 }), true, 'bringing one forward');
      await admin.settled({ delayed: 1 });
      equal(seen.attempts, ['sooner#1'], 'the deliveries');
      equal(await admin.queue.reschedule(sooner.id, { delay: 0 }), false, 'rescheduling a finished message');
      await admin.settled({ delayed: 1 });
    },
  },
  {
    title: 'reschedule finds a message by its unique key',
    needs: ['unique'],
    async run(t) {
      const peer = await join(t);
      const key = 'user 7/é';
      await peer.send('a', { delay: '1h', unique: { key, onDuplicate: 'keep' } });
      equal(await peer.queue.reschedule({ key: 'another' }, { delay: 0 }), false, 'rescheduling an unknown key');
      equal(await peer.queue.reschedule({ key }, { delay: 0 }), true, 'rescheduling the key');
      await (await peer.consume()).expect(['a']);
    },
  },
]);
