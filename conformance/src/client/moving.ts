import { AckordError, defineMessage, RefusedError } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, equal, fails, labels, like, onceEach } from '../harness/checks.ts';
import { Gate, throwing } from '../harness/inbox.ts';
import { join } from '../harness/peer.ts';
import { bodies } from '../harness/store.ts';
import type { Trial } from '../harness/trial.ts';
import { killAll } from './dead-letters.ts';

/** A client of another namespace stands for one of another backend. */
const joinBoth = async (t: Trial) => [await join(t), await join(t, { namespace: `${t.namespace}-b` })] as const;

export const movingCases = casesOf({ law: 'moving' }, [
  {
    title: 'peek shows the front of the queue, and changes neither order nor attempts',
    async run(t) {
      const peer = await join(t);
      equal(await peer.queue.peek({ limit: 3 }), [], 'a peek at an empty queue');
      await peer.sendAll(labels(6));
      equal(bodies(await peer.queue.peek({ limit: 3 })), labels(3), 'the first peek');
      equal(bodies(await peer.queue.peek({ limit: 10 })), labels(6), 'the second peek');
      like(await peer.queue.stats(), { ready: 6, active: 0 }, 'the stats right after');
      const seen = await peer.consume(undefined, { concurrency: 1 });
      await seen.count(6);
      equal(
        seen.attempts,
        labels(6).map((body) => `${body}#1`),
        'the deliveries',
      );
    },
  },
  {
    title: 'moveTo carries ready, delayed and dead messages to another client, with order, ids and due times',
    async run(t) {
      const [source, target] = await joinBoth(t);
      await source.send('dead');
      await killAll(source, 1);
      const first = defineMessage<string>('typed')('first', { headers: { trace: 'abc' } });
      const { id } = await source.producer.send(first);
      await source.sendAll(labels(40));
      const at = Date.now() + 3_600_000;
      await source.send('delayed', { at });
      equal(await source.queue.moveTo(target.queue), { moved: 42, dead: 1, left: 0 }, 'the result');
      await source.settled();
      await target.settled({ ready: 41, delayed: 1, dead: 1 });
      const seen = await target.consume(undefined, { concurrency: 1 });
      await seen.expect(['first', ...labels(40)]);
      like(seen.messages[0], { id, type: 'typed', headers: { trace: 'abc' }, attempt: 1 }, 'a moved message');
      await target.settled({ delayed: 1, dead: 1 });
      const [delayed] = await (await t.open({ namespace: `${t.namespace}-b` })).take(1, { includeDelayed: true });
      between(delayed?.dueAt, at, at + 1000, 'the due time of the delayed one');
    },
  },
  {
    title: 'moveTo keeps the attempts that a message has spent',
    async run(t) {
      const [source, target] = await joinBoth(t);
      await source.send('a');
      const failing = await source.consume(throwing(), { backoff: 300 });
      await failing.count(1);
      await failing.consumer.stop();
      await source.queue.moveTo(target.queue);
      const seen = await target.consume();
      await seen.count(1);
      equal(seen.attempts, [`a#${failing.messages.length + 1}`], 'the delivery after the move');
    },
  },
  {
    title: 'moveTo loses nothing when the target refuses, and can be run again',
    async run(t) {
      const [source, target] = await joinBoth(t);
      await source.sendAll(labels(20));
      target.line.faults.send = () => Promise.reject(new RefusedError('The store is full'));
      await fails(() => source.queue.moveTo(target.queue), AckordError, 'a move to a full store');
      await source.settled({ ready: 20 });
      target.line.restore();
      await source.queue.moveTo(target.queue);
      const seen = await target.consume();
      await target.settled();
      onceEach(seen.bodies, labels(20), 'the messages');
    },
  },
  {
    title: 'moveTo beside a running consumer gives each message to exactly one side',
    async run(t) {
      const [source, target] = await joinBoth(t);
      await source.sendAll(labels(100));
      const worked = await (await join(t)).consume(() => t.sleep(5), { concurrency: 2 });
      await worked.count(1);
      await source.queue.moveTo(target.queue);
      await source.settled();
      const moved = await target.consume();
      await target.settled();
      onceEach([...worked.bodies, ...moved.bodies], labels(100), 'the messages');
    },
  },
  {
    title: 'moveTo never drops the newer of two messages with one unique key',
    needs: ['unique'],
    async run(t) {
      const [source, target] = await joinBoth(t);
      const withKey = (key: string) => ({ unique: { key, onDuplicate: 'replace' } }) as const;
      await source.send('a old', withKey('a'));
      await target.send('b old', withKey('b'));
      await t.sleep(5);
      await target.send('a new', withKey('a'));
      await source.send('b new', withKey('b'));
      await source.queue.moveTo(target.queue);
      const waiting = bodies([...(await source.queue.peek({ limit: 9 })), ...(await target.queue.peek({ limit: 9 }))]);
      onceEach(
        waiting.filter((body) => String(body).endsWith('new')),
        ['a new', 'b new'],
        'the newer ones, on either side,',
      );
    },
  },
  {
    title: 'moveTo keeps priority, unique keys and the order of a group whose first is waiting to retry',
    needs: ['priority', 'unique', 'groups'],
    async run(t) {
      const [source, target] = await joinBoth(t);
      await source.sendAll(['g1', 'g2'], { group: 'g' });
      const failing = await source.consume(throwing(), { backoff: '1h' });
      await source.settled({ ready: 1, delayed: 1 });
      await failing.consumer.stop();
      const unique = { key: 'k', onDuplicate: 'keep' } as const;
      await source.send('keyed', { unique });
      await source.send('urgent', { priority: 5 });
      await target.send('resident');
      await source.queue.moveTo(target.queue);
      equal((await target.send('again', { unique })).status, 'existing', 'a send with the moved key');
      const seen = await target.consume(new Gate(t).wait);
      await seen.expect(['urgent', 'resident', 'keyed']);
      await target.settled({ ready: 1, delayed: 1, active: 3 });
    },
  },
]);
