import { type Adapter, type Claim, defineMessage, PermanentError, RefusedError, untyped } from '@ackord/core';
import { casesOf } from '../case.ts';
import { equal, labels, like, onceEach } from '../harness/checks.ts';
import { Gate, Inbox, throwing } from '../harness/inbox.ts';
import { compete, join } from '../harness/peer.ts';
import { QUEUE } from '../harness/trial.ts';

const Email = defineMessage<string>('email');
const Welcome = Email.extend<string>('welcome');
const Trial = Welcome.extend<string>('trial');
const Emailing = defineMessage<string>('emailing');

const atLeastOnce = casesOf({ law: 2 }, [
  {
    title: 'with no fault each message is delivered exactly once, however many consumers compete',
    async run(t) {
      const { seen, peers, peer } = await compete(t);
      const sent = peers.map((_, index) => labels(200, `p${index}-`));
      await Promise.all(peers.flatMap((each, index) => sent[index]?.map((body) => each.send(body))));
      await seen.count(600);
      await Promise.all(peers.slice(1).map(({ client }) => client.close()));
      await peer.settled();
      onceEach(seen.bodies, sent.flat(), 'the messages');
      const acked = () => peers.flatMap(({ events }) => events.acked.map(({ message }) => message.body));
      await t.until('600 acked events', () => acked().length >= 600);
      onceEach(acked(), sent.flat(), 'the acked events');
    },
  },
  {
    title: 'nothing is lost or doubled as consumers start and stop',
    async run(t) {
      const peer = await join(t);
      const seen = new Inbox(t);
      await peer.sendAll(labels(200));
      const rounds = async () => {
        const { client } = await join(t);
        while (seen.messages.length < 200) {
          const before = seen.messages.length;
          const consumer = await client.consume(
            QUEUE,
            seen.handler(() => t.sleep(1)),
          );
          await seen.count(Math.min(200, before + 20));
          await consumer.stop();
        }
      };
      await Promise.all([rounds(), rounds()]);
      await peer.settled();
      onceEach(seen.bodies, labels(200), 'the messages');
    },
  },
  {
    title: 'a claim whose reply was lost comes back, with no attempt spent',
    needs: ['lapses'],
    timed: true,
    async run(t) {
      const peer = await join(t);
      await peer.send('a');
      peer.line.dropNextReply('claim', ({ records }: Claim) => records.length > 0);
      const seen = await peer.consume(undefined, { lease: 300 });
      await peer.settled();
      equal(seen.attempts, ['a#1'], 'the deliveries');
    },
  },
  {
    title: 'lost claims make no dead letter: six in a row if the adapter has unclaim, and otherwise one',
    needs: ['lapses'],
    takes: 5000,
    async run(t) {
      const peer = await join(t);
      const { line } = peer;
      await peer.send('a');
      await peer.send('b');
      let toLose = line.inner.unclaim ? 6 : 1;
      line.faults.claim = async (...args) => {
        const claim = await line.inner.claim(...args);
        if (claim.records.length > 0 && toLose-- > 0) throw new Error('The reply was lost');
        return claim;
      };
      const seen = await peer.consume(undefined, line.inner.unclaim ? { lease: '1h' } : { lease: 300 });
      await seen.count(2);
      await peer.settled();
      onceEach(seen.attempts, ['a#1', 'b#1'], 'the deliveries');
    },
  },
  {
    title: 'a consumer that stops after a lost claim gives it back if the adapter has unclaim; otherwise it runs out',
    needs: ['lapses'],
    async run(t) {
      const peer = await join(t);
      const { line } = peer;
      await peer.send('a');
      const [taken, reply] = [new Gate(t), new Gate(t)];
      line.faults.claim = async (...args) => {
        await line.inner.claim(...args);
        taken.open();
        await reply.wait();
        throw new Error('The reply was lost');
      };
      const { consumer } = await peer.consume(undefined, { lease: line.inner.unclaim ? '1h' : 300 });
      await taken.wait();
      const stopped = consumer.stop();
      reply.open();
      await stopped;
      line.restore();
      const seen = await peer.consume();
      await seen.count(1);
      equal(seen.attempts, ['a#1'], 'the deliveries');
    },
  },
  {
    title: 'a claim that reaches the store after it has failed comes back, with no lapse if the adapter has unclaim',
    needs: ['lapses'],
    timed: true,
    async run(t) {
      const peer = await join(t);
      const { line } = peer;
      await peer.send('a');
      let late: Parameters<Adapter['claim']> | undefined;
      let calls = 0;
      const lapses: number[] = [];
      line.faults.claim = async (queue, request, signal) => {
        late ??= [queue, request];
        if (++calls === 1) throw new Error('The claim is held up on its way');
        if (calls === 2) await line.inner.claim(...late);
        const claim = await line.inner.claim(queue, request, signal);
        lapses.push(...claim.records.map((record) => record.lapses));
        return claim;
      };
      const seen = await peer.consume(undefined, { lease: 1500 });
      await seen.count(1);
      equal(lapses, [line.inner.unclaim ? 0 : 1], 'the lapses of its deliveries');
    },
  },
  {
    title: 'an ack or a retry whose reply was lost neither loses nor doubles the message',
    async run(t) {
      const peer = await join(t);
      await peer.send('a');
      const work = ({ attempt }: { attempt: number }) => {
        peer.line.dropNextReply('settle');
        if (attempt === 1) throw new Error('The first attempt fails');
      };
      const seen = await peer.consume(work, { backoff: 0 });
      await seen.count(2);
      await peer.settled();
      equal(seen.attempts, ['a#1', 'a#2'], 'the deliveries');
    },
  },
  {
    title: "a handler's send is stored before its ack, awaited or not, and fails the attempt if it fails",
    async run(t) {
      const peer = await join(t);
      const { line } = peer;
      await peer.send('a');
      const slowSend = new Gate(t);
      line.faults.send = async () => {
        line.faults.send = (...args) => slowSend.wait().then(() => line.inner.send(...args));
        throw new RefusedError('The store is full');
      };
      const seen = await peer.consume((_, context) => void context.send('next', untyped('b')), { backoff: 0 });
      await seen.count(2);
      await t.until('the second send', () => line.calls.send >= 3);
      await peer.settled({ active: 1 });
      equal(peer.events.acked, [], 'the acks while the send is under way');
      slowSend.open();
      await peer.heard('acked');
      like(await peer.client.queue('next').stats(), { ready: 1 }, 'the stats of the next queue');
      equal(seen.attempts, ['a#1', 'a#2'], 'the deliveries');
    },
  },
]);

const routed = casesOf({ law: 12 }, [
  {
    title: "a message goes to its own type's handler, else to its nearest ancestor's",
    async run(t) {
      const peer = await join(t);
      const [emails, welcomes] = [new Inbox(t), new Inbox(t)];
      await peer.producer.sendBatch([Email('email'), Welcome('welcome'), Trial('trial')]);
      await peer.producer.send(Email.extend<string>('welcomed')('sibling'));
      await peer.client.consume(QUEUE, [Email.handler(emails.handler()), Welcome.handler(welcomes.handler())]);
      await peer.settled();
      const types = ({ messages }: Inbox) => messages.map(({ type }) => type);
      onceEach(types(emails), ['email', 'email/welcomed'], "the parent's messages");
      onceEach(types(welcomes), ['email/welcome', 'email/welcome/trial'], "the subtype's messages");
    },
  },
  {
    title: 'a message with no handler is retried, and dies like any other',
    async run(t) {
      const peer = await join(t);
      const seen = new Inbox(t);
      await peer.producer.sendBatch([Emailing('unrelated'), Email('parent'), untyped('untyped')]);
      await peer.client.consume(QUEUE, [Welcome.handler(seen.handler())], { maxAttempts: 2, backoff: 0 });
      for (const { failure } of await peer.deadLetters(3)) {
        equal([failure?.reason, failure?.error?.code], ['exhausted', 'NO_HANDLER'], 'the reason and the error');
      }
      equal([seen.bodies, peer.events.retried.length], [[], 3], 'the deliveries and the retries');
    },
  },
  {
    title: 'a message with no handler reaches one that a later deploy brings',
    async run(t) {
      const [old, next] = [await join(t), await join(t)];
      await old.producer.send(Emailing('a'));
      const consumer = await old.client.consume(QUEUE, [Email.handler(throwing())], { backoff: 100, maxAttempts: 500 });
      await old.heard('retried');
      await consumer.stop();
      const seen = new Inbox(t);
      await next.client.consume(QUEUE, [Emailing.handler(seen.handler())]);
      await seen.expect(['a']);
    },
  },
]);

const apart = casesOf({ law: 16 }, [
  {
    title: 'queues and namespaces share no message, count, dead letter or purge',
    async run(t) {
      const [here, there] = [await join(t), await join(t, { namespace: `${t.namespace}-b` })];
      await there.sendAll(['there', 'there']);
      await here.sendAll(['other'], {}, 'other');
      await here.send('here');
      const seen = await here.consume(throwing(new PermanentError('No')));
      await here.settled({ dead: 1 });
      equal(seen.bodies, ['here'], 'the deliveries');
      await seen.consumer.stop();
      if (t.guarantees.listsQueues) {
        equal([await here.client.queues(), await there.client.queues()], [[QUEUE, 'other'], [QUEUE]], 'the queues');
      }
      await here.queue.purge();
      await there.queue.dead.purge();
      await here.settled({ dead: 1 });
      await here.settled({ ready: 1 }, 'other');
      await there.settled({ ready: 2 });
    },
  },
  {
    title: 'when calm, stats is exact, and purge takes only what waits',
    async run(t) {
      const [worker, observer] = [await join(t), await join(t)];
      await worker.send('expired', { ttl: 1 });
      await t.sleep(5);
      await worker.sendAll(['active', 'a', 'b']);
      await worker.sendAll(['c', 'd', 'e', 'f'], { delay: '1h' });
      const gate = new Gate(t);
      const seen = await worker.consume(gate.wait, { concurrency: 1 });
      await seen.expect(['active']);
      await observer.settled({ ready: 2, delayed: 4, active: 1, dead: 1 });
      const purged = await observer.queue.purge();
      if (t.guarantees.countsPurged) equal(purged, 6, 'the number purged');
      like(await observer.queue.stats(), { ready: 0, delayed: 0, active: 1, dead: 1 }, 'the stats after the purge');
      gate.open();
      await observer.settled({ dead: 1 });
      equal(seen.bodies, ['active'], 'the deliveries');
    },
  },
]);

export const deliveryCases = [...atLeastOnce, ...routed, ...apart];
