import { defineMessage, type Message, PermanentError, RefusedError } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, check, equal, labels, like, onceEach } from '../harness/checks.ts';
import { Gate, Inbox, throwing } from '../harness/inbox.ts';
import { compete, join, type Peer } from '../harness/peer.ts';
import { bodies, record } from '../harness/store.ts';
import { QUEUE } from '../harness/trial.ts';

const Order = defineMessage<unknown>('order');
const StrictOrder = defineMessage('order', {
  '~standard': {
    version: 1,
    vendor: 'conformance',
    validate: (value: unknown) => (typeof value === 'number' ? { value } : { issues: [{ message: 'Not a number' }] }),
  },
});

/** Makes dead letters of all that waits, in order, and leaves no consumer running. */
export async function killAll(peer: Peer, count: number): Promise<Message[]> {
  const { consumer } = await peer.consume(throwing(new PermanentError('No')), { concurrency: 1 });
  await peer.settled({ dead: count });
  await consumer.stop();
  return peer.deadLetters(count);
}

export const deadLetterCases = casesOf({ law: 11 }, [
  {
    title: 'an exhausted, permanently failed, expired or invalid message becomes a dead letter with its reason',
    async run(t) {
      const peer = await join(t);
      const options = { headers: { trace: 'abc' } };
      const sent = await peer.producer.sendBatch([Order(1), Order(2), Order(3, { ttl: 1 }), Order('four')], options);
      await t.sleep(10);
      const seen = new Inbox(t);
      const handler = seen.handler(({ body, attempt }) => {
        throw body === 2
          ? new PermanentError('Never')
          : Object.assign(new RangeError(`Try ${attempt}`), { code: 'E_TRY' });
      });
      await peer.client.consume(QUEUE, [StrictOrder.handler(handler)], { maxAttempts: 2, backoff: 0 });
      const letters = await peer.deadLetters(4);
      onceEach(seen.attempts, ['1#1', '1#2', '2#1'], 'the deliveries');
      const [exhausted, permanent] = sent.map(({ id }, index) => {
        const letter = letters.find((each) => each.id === id);
        like(letter, { type: 'order', body: [1, 2, 3, 'four'][index], ...options }, 'a dead letter');
        const reason = ['exhausted', 'permanent', 'expired', 'invalid'][index];
        like(letter?.failure, { reason, queue: QUEUE }, 'its failure');
        between(Number(letter?.failure?.at), Date.now() - 120_000, Date.now() + 120_000, 'its time of death');
        return letter?.failure?.error;
      });
      like(exhausted, { name: 'RangeError', message: 'Try 2', code: 'E_TRY' }, 'the last error');
      check(exhausted?.stack?.includes('Try 2'), 'its stack', exhausted?.stack);
      like(permanent, { name: 'PermanentError', message: 'Never' }, 'the permanent error');
      await peer.heard('dead', 4);
      onceEach(bodies(await peer.deadLetters(4)), [1, 2, 3, 'four'], 'the dead letters, listed again,');
    },
  },
  {
    title: 'a message that expires between attempts keeps its last real error',
    timed: true,
    async run(t) {
      const peer = await join(t);
      await peer.consume(throwing(new Error('The real cause')), { backoff: 600 });
      await peer.send('a', { ttl: 500 });
      const failure = (await peer.deadLetters(1))[0]?.failure;
      equal([failure?.reason, failure?.error?.message], ['expired', 'The real cause'], 'the failure');
    },
  },
  {
    title: 'an unreadable message dies with its bytes, and its neighbours run',
    async run(t) {
      const [peer, store] = [await join(t), await t.open()];
      await peer.send('original');
      const [held] = await store.take(1);
      check(held, 'the message to be stored', held);
      await store.remove(held);
      await peer.send('before');
      await store.send(
        record('{"garbled body', { envelope: held.envelope }),
        record('1', { envelope: '[garbled envelope' }),
      );
      await peer.send('after');
      const seen = await peer.consume(undefined, { concurrency: 1 });
      const letters = await peer.deadLetters(2);
      equal(seen.bodies, ['before', 'after'], 'the deliveries');
      const kept = letters.map(({ body, failure }) => {
        equal(failure?.reason, 'unreadable', 'the reason');
        check(body instanceof Uint8Array, 'the stored bytes as its body', body);
        return /garbled \w+/.exec(Buffer.from(body).toString())?.[0];
      });
      onceEach(kept, ['garbled body', 'garbled envelope'], 'the bytes kept');
    },
  },
  {
    title: 'competing consumers make one dead letter of each, kept until it is purged',
    async run(t) {
      const { peer } = await compete(t, throwing(), { maxAttempts: 2, backoff: 0 });
      await peer.sendAll(labels(60));
      onceEach(bodies(await peer.deadLetters(60)), labels(60), 'the dead letters');
      for await (const _ of peer.queue.dead.list()) break;
      await peer.queue.purge();
      await peer.settled({ dead: 60 });
      const purged = await peer.queue.dead.purge();
      if (t.guarantees.countsPurged) equal(purged, 60, 'the number purged');
      await peer.settled();
    },
  },
  {
    title: 'a long list of dead letters is oldest first, and a listing that is broken off changes nothing',
    async run(t) {
      const peer = await join(t);
      await peer.sendAll(labels(260));
      const order = bodies(await killAll(peer, 260));
      equal(order, labels(260), 'the dead letters');
      for await (const { body } of peer.queue.dead.list()) if (body === 'm150') break;
      equal(bodies(await peer.deadLetters(260)), order, 'the dead letters, listed again,');
    },
  },
  {
    title: 'a message stays in its queue for as long as its dead letter is refused',
    async run(t) {
      const peer = await join(t);
      await peer.send('a');
      peer.line.faults.send = () => Promise.reject(new RefusedError('The store is full'));
      const { consumer } = await peer.consume(throwing(new PermanentError('No')));
      await peer.heard('error');
      await consumer.stop();
      const { ready, delayed, active, dead } = await peer.queue.stats();
      equal({ waiting: ready + delayed, active, dead }, { waiting: 1, active: 0, dead: 0 }, 'the stats');
      peer.line.restore();
      equal(bodies(await killAll(peer, 1)), ['a'], 'the dead letters');
    },
  },
  {
    title: 'errorQueue takes the dead letters, and a consumer of it sees why they died',
    async run(t) {
      const peer = await join(t);
      const { id } = await peer.send('a', { maxAttempts: 1, ttl: '1h' });
      await peer.consume(throwing(new Error('Broken')), { errorQueue: 'errors' });
      const errors = await peer.consume(undefined, {}, 'errors');
      await errors.expect(['a']);
      like(errors.messages[0], { id, queue: 'errors' }, 'the dead letter');
      like(errors.messages[0]?.failure, { reason: 'exhausted', queue: QUEUE }, 'its failure');
      await peer.settled();
      await peer.settled({}, 'errors');
    },
  },
  {
    title: 'of queues that share an error queue, each redrives and purges only its own dead letters',
    async run(t) {
      const peer = await join(t);
      const options = { errorQueue: 'errors' };
      for (const queue of [QUEUE, 'other', 'third']) await peer.sendAll(labels(3, queue), {}, queue);
      const { consumer } = await peer.consume(throwing(new PermanentError('No')), options, [QUEUE, 'other', 'third']);
      await peer.heard('dead', 9);
      await consumer.stop();
      equal(await peer.client.queue(QUEUE, options).dead.redrive(), 3, 'the number redriven');
      equal(await peer.client.queue('other', options).dead.purge(), 3, 'the number purged');
      await peer.settled({ ready: 3 });
      onceEach(bodies(await peer.client.queue('errors').peek({ limit: 9 })), labels(3, 'third'), 'the letters left');
    },
  },
  {
    title: 'redrive keeps id and type, gives fresh attempts and drops ttl',
    async run(t) {
      const peer = await join(t);
      const sent = await peer.producer.sendBatch([Order('exhausted'), Order('expired', { ttl: 1 })]);
      await t.sleep(10);
      const options = { maxAttempts: 2, backoff: 0 };
      const first = await peer.consume(throwing(), options);
      await peer.settled({ dead: 2 });
      await first.consumer.stop();
      equal(await peer.queue.dead.redrive(), 2, 'the number redriven');
      await peer.settled({ ready: 2 });
      const second = await peer.consume(throwing(), options);
      await peer.settled({ dead: 2 });
      onceEach(second.attempts, ['exhausted#1', 'exhausted#2', 'expired#1', 'expired#2'], 'the deliveries');
      for (const message of second.messages) {
        const id = sent[message.body === 'exhausted' ? 0 : 1]?.id;
        like(message, { id, type: 'order', queue: QUEUE, failure: undefined }, 'a redriven message');
      }
    },
  },
  {
    title: 'redrive takes only what where and limit allow, and leaves the rest dead',
    async run(t) {
      const peer = await join(t);
      await peer.sendAll([...Array(30).keys()]);
      await killAll(peer, 30);
      const where = ({ body, failure }: Message) => failure?.reason === 'permanent' && Number(body) % 10 === 9;
      equal(await peer.queue.dead.redrive({ where, limit: 2 }), 2, 'the number redriven with a limit');
      equal(await peer.queue.dead.redrive({ where }), 1, 'the number redriven next');
      const seen = await peer.consume();
      const left = bodies(await peer.deadLetters(27));
      onceEach(seen.bodies, [9, 19, 29], 'the redriven messages');
      onceEach([...left, ...seen.bodies], [...Array(30).keys()], 'all the messages');
    },
  },
  {
    title: 'redrive stops at the count that it started with, though its messages die again at once',
    async run(t) {
      const peer = await join(t);
      const seen = await peer.consume(throwing(new PermanentError('No')));
      await peer.sendAll(labels(40));
      await peer.settled({ dead: 40 });
      const admin = await join(t);
      admin.line.faults.claim = async (queue, request) => {
        await t.sleep(20);
        return admin.line.inner.claim(queue, { ...request, max: Math.min(request.max, 8) });
      };
      equal(await admin.queue.dead.redrive(), 40, 'the number redriven');
      await seen.count(80);
      await peer.settled({ dead: 40 });
      onceEach(seen.bodies.slice(40), labels(40), 'the redriven messages');
    },
  },
  {
    title: 'two redrives at once move each dead letter once',
    async run(t) {
      const [one, two] = [await join(t), await join(t)];
      await one.sendAll(labels(40));
      await killAll(one, 40);
      const counts = await Promise.all([one.queue.dead.redrive(), two.queue.dead.redrive()]);
      equal(counts[0] + counts[1], 40, 'the number redriven');
      await one.settled({ ready: 40 });
    },
  },
  {
    title: 'redrive leaves dead what would replace a newer message',
    needs: ['unique'],
    async run(t) {
      const peer = await join(t);
      const unique = { key: 'k', onDuplicate: 'replace' } as const;
      await peer.send('old', { unique });
      await killAll(peer, 1);
      equal((await peer.send('new', { unique })).status, 'stored', 'a send with the key of a dead letter');
      equal(await peer.queue.dead.redrive(), 0, 'the number redriven');
      await (await peer.consume()).expect(['new']);
      equal(bodies(await peer.deadLetters(1)), ['old'], 'the dead letters');
    },
  },
  {
    title: 'unique, group, priority and ttl are inert while dead, and a redrive restores all but ttl',
    needs: ['unique', 'groups', 'priority'],
    async run(t) {
      const peer = await join(t);
      const unique = { key: 'k', onDuplicate: 'replace' } as const;
      const { consumer } = await peer.consume(throwing(), { maxAttempts: 1 });
      const sends = [{ unique }, { unique }, { group: 'g' }, { group: 'g' }, { priority: 9, ttl: 1 }];
      for (const [index, options] of sends.entries()) {
        await peer.send(index, options);
        await peer.settled({ dead: index + 1 });
      }
      await consumer.stop();
      const gate = new Gate(t);
      const reader = await peer.consume(gate.wait, { backoff: 0 }, `${QUEUE}:dead`);
      await reader.expect([0, 1, 2, 3, 4], 'the dead letters, all held at once');
      await reader.consumer.stop({ timeout: 0 });
      await peer.settled({ dead: 5 });
      equal(await peer.queue.dead.redrive(), 4, 'the number redriven, of which two shared a key');
      const seen = await peer.consume(gate.wait);
      await peer.settled({ ready: 1, active: 3, dead: 1 });
      await seen.expect([4, 0, 2], 'the redriven messages');
    },
  },
]);
