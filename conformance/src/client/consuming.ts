import { defineMessage, type Middleware } from '@ackord/core';
import { casesOf } from '../case.ts';
import { equal, labels, like, onceEach } from '../harness/checks.ts';
import { compete, join, joinThree } from '../harness/peer.ts';
import { QUEUE } from '../harness/trial.ts';

const consuming = casesOf({ law: 'consuming' }, [
  {
    title: 'receive acks, retries, defers and rejects, each stored when it resolves',
    async run(t) {
      const peer = await join(t);
      await peer.sendAll(['ack', 'retry', 'defer', 'reject']);
      const attempts = [];
      for await (const delivery of peer.client.receive(QUEUE, { backoff: 0 })) {
        const { body, attempt } = delivery.message;
        attempts.push(`${body}#${attempt}`);
        if (body === 'retry' && attempt === 1) await delivery.retry(new Error('Again'));
        else if (body === 'defer') await delivery.defer('1h');
        else if (body === 'reject') await delivery.reject(new Error('Never'));
        else await delivery.ack();
        if (attempts.length === 5) break;
      }
      onceEach(attempts, ['ack#1', 'retry#1', 'defer#1', 'reject#1', 'retry#2'], 'the deliveries');
      like(await peer.queue.stats(), { ready: 0, delayed: 1, active: 0, dead: 1 }, 'the stats right after the loop');
    },
  },
  {
    title: 'leaving a receive loop releases what it had not settled, with no attempt spent',
    async run(t) {
      const peer = await join(t);
      await peer.sendAll(labels(5));
      for await (const _ of peer.client.receive(QUEUE)) break;
      await peer.settled({ ready: 5 });
      const seen = await peer.consume();
      await peer.settled();
      onceEach(
        seen.attempts,
        labels(5).map((body) => `${body}#1`),
        'the messages',
      );
    },
  },
  {
    title: 'competing receive loops get each message once, and end when their signal aborts',
    async run(t) {
      const peers = await joinThree(t);
      const finished = new AbortController();
      const seen: unknown[] = [];
      const loops = peers.map(async ({ client }) => {
        for await (const delivery of client.receive(QUEUE, { signal: finished.signal })) {
          await delivery.ack();
          seen.push(delivery.message.body);
        }
      });
      const feed = async () => {
        await peers[0].sendAll(labels(60));
        await t.until(
          '60 acks',
          () => seen.length >= 60,
          () => seen.length,
        );
        finished.abort();
      };
      await Promise.all([...loops, feed()]);
      onceEach(seen, labels(60), 'the messages');
      await peers[0].settled();
    },
  },
  {
    title: 'given several queues, the leftmost with work goes first, and each wakes the consumer',
    async run(t) {
      const peer = await join(t);
      const queues = ['high', 'middle', 'low'];
      for (const queue of queues.toReversed()) await peer.sendAll(labels(4, queue), {}, queue);
      const seen = await peer.consume(undefined, { concurrency: 1 }, queues);
      await seen.expect(queues.flatMap((queue) => labels(4, queue)));
      for (const [index, queue] of queues.entries()) {
        await peer.sendAll(['late'], {}, queue);
        await seen.count(13 + index);
        like(seen.messages.at(-1), { queue, body: 'late' }, 'the late message');
      }
    },
  },
  {
    title: 'several queues share one concurrency, and a dead letter stays with its own queue',
    async run(t) {
      const peer = await join(t);
      await peer.sendAll(labels(2));
      await peer.sendAll(labels(6, 'other'), {}, 'other');
      const work = ({ body }: { body: unknown }) => (body === 'other0' ? Promise.reject(new Error('No')) : t.sleep(20));
      const seen = await peer.consume(work, { concurrency: 3, maxAttempts: 1 }, [QUEUE, 'other']);
      await peer.settled({ dead: 1 }, 'other');
      await peer.settled();
      equal(seen.mostAtOnce, 3, 'the most that ran at once');
    },
  },
  {
    title: 'nothing is claimed while an activator is false',
    async run(t) {
      const peer = await join(t);
      await peer.send('a');
      let [asked, active] = [0, false];
      const activators = [() => true, () => ++asked > 0 && active];
      const seen = await peer.consume(undefined, { activators });
      await t.until('the activator to be asked twice', () => asked >= 2);
      equal(peer.line.calls.claim, 0, 'the claims while it is false');
      active = true;
      await seen.expect(['a']);
    },
  },
  {
    title: 'an old message is upgraded before it is routed, and middleware wraps its handler',
    async run(t) {
      const history: unknown[] = [];
      const around =
        (name: string): Middleware =>
        async (_message, _context, next) => {
          history.push(`${name} in`);
          await next();
          history.push(`${name} out`);
        };
      const peer = await join(t, {
        middleware: [around('client')],
        upgrade: ({ type, body }) => (type === 'old' ? { type: 'new', body: `upgraded ${body}` } : undefined),
      });
      await peer.producer.send(defineMessage<string>('old')('a'));
      const handler = defineMessage<string>('new').handler(({ body }) => void history.push(body));
      await peer.client.consume(QUEUE, [handler], { middleware: [around('consumer')] });
      await peer.settled();
      equal(history, ['client in', 'consumer in', 'upgraded a', 'consumer out', 'client out'], 'the history');
    },
  },
  {
    title: 'health is false while the store cannot be reached, and work resumes by itself',
    async run(t) {
      const peer = await join(t);
      const seen = await peer.consume();
      await peer.heard('polled');
      like(await peer.client.health(), { ok: true }, 'the health at first');
      peer.line.cut();
      await peer.heard('error');
      like(await peer.client.health(), { ok: false }, 'the health during the outage');
      peer.line.restore();
      await peer.send('a');
      await seen.expect(['a']);
      await t.until('health to return', async () => (await peer.client.health()).ok);
    },
  },
]);

const pause = casesOf({ law: 'pause', needs: ['registry'] }, [
  {
    title: 'pause stops every consumer within a second, and resume starts them within one',
    timed: true,
    async run(t) {
      let lastStart = 0;
      let elapsed = () => 0;
      const { seen, peer } = await compete(
        t,
        () => {
          lastStart = elapsed();
          return t.sleep(100);
        },
        { concurrency: 1 },
      );
      const admin = await join(t);
      await admin.sendAll(labels(60));
      await seen.count(3);
      await admin.queue.pause();
      elapsed = t.stopwatch();
      equal(await peer.queue.isPaused(), true, 'isPaused on another client');
      await t.until('a second and a half to pass', () => elapsed() > 1400);
      t.inTime(lastStart, 1000, 'the last start after the pause');
      like(await admin.queue.stats(), { ready: 60 - seen.messages.length, active: 0 }, 'the stats while paused');
      await admin.queue.resume();
      elapsed = t.stopwatch();
      await seen.count(seen.messages.length + 1);
      t.inTime(elapsed(), 1000, 'the first start after the resume');
      equal(await peer.queue.isPaused(), false, 'isPaused after the resume');
    },
  },
  {
    title: 'pause gives back a batch that is still filling',
    timed: true,
    async run(t) {
      const [admin, worker] = [await join(t), await join(t)];
      const Row = defineMessage<string>('row');
      await admin.producer.send(Row('a'));
      await worker.client.consume(QUEUE, [Row.batchHandler(() => {}, { size: 10, wait: 2000 })]);
      await admin.settled({ active: 1 });
      await admin.queue.pause();
      await t.until('the message to be let go', async () => (await admin.queue.stats()).active === 0);
      like(await admin.queue.stats(), { ready: 1 }, 'the stats of the paused queue');
    },
  },
  {
    title: 'a pause outlives its client, binds new consumers from the start, and spares sends and other queues',
    async run(t) {
      const [admin, worker] = [await join(t), await join(t)];
      await admin.queue.pause();
      await admin.queue.pause();
      await admin.send('paused');
      await admin.sendAll(['marker'], {}, 'other');
      await admin.client.close();
      const seen = await worker.consume(undefined, { concurrency: 1 }, [QUEUE, 'other']);
      await seen.expect(['marker']);
      await worker.settled({ ready: 1 });
      await worker.queue.resume();
      await seen.expect(['marker', 'paused']);
    },
  },
]);

export const consumingCases = [...consuming, ...pause];
