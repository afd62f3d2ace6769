import { defineMessage, PermanentError } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, equal, labels, onceEach } from '../harness/checks.ts';
import { Inbox } from '../harness/inbox.ts';
import { join, joinThree, type Peer } from '../harness/peer.ts';
import { bodies } from '../harness/store.ts';
import { QUEUE } from '../harness/trial.ts';

const Row = defineMessage<string>('row');
const Single = defineMessage<string>('single');
const sendRows = ({ producer }: Peer, names: string[]) => producer.sendBatch(names.map((name) => Row(name)));

export const batchCases = casesOf({ law: 'batches' }, [
  {
    title: 'a full batch starts at once, in order, though it is larger than the concurrency',
    async run(t) {
      const peer = await join(t);
      await sendRows(peer, labels(30));
      const batches: unknown[] = [];
      const handler = Row.batchHandler((messages) => void batches.push(bodies(messages)), { size: 15, wait: '1h' });
      await peer.client.consume(QUEUE, [handler], { concurrency: 1 });
      await peer.settled();
      equal(batches, [labels(15), labels(30).slice(15)], 'the batches');
    },
  },
  {
    title: 'a short batch starts after its wait, keeps its lease meanwhile, and holds up no other type',
    timed: true,
    async run(t) {
      const peer = await join(t);
      const batches: { bodies: unknown[]; at: number }[] = [];
      const singles = new Inbox(t);
      const handler = Row.batchHandler((messages) => void batches.push({ bodies: bodies(messages), at: Date.now() }), {
        size: 10,
        wait: 1200,
      });
      await peer.client.consume(QUEUE, [handler, Single.handler(singles.handler())], { lease: 400, concurrency: 1 });
      const sentAt = Date.now();
      await sendRows(peer, ['a', 'b']);
      const elapsed = t.stopwatch();
      await peer.producer.send(Single('single'));
      await singles.count(1);
      await sendRows(peer, ['c']);
      await t.until('the batch', () => batches.length > 0);
      t.inTime(elapsed(), 1450, 'a batch with a wait of 1,200 ms');
      await peer.settled();
      equal(
        batches.map((batch) => batch.bodies),
        [['a', 'b', 'c']],
        'the batches',
      );
      between((batches[0]?.at ?? 0) - sentAt, 1195, Infinity, 'the wait');
    },
  },
  {
    title: 'fail fails one message alone, and a throw fails the whole batch',
    async run(t) {
      const peer = await join(t);
      await sendRows(peer, ['fine', 'flaky', 'bad']);
      const attempts: string[] = [];
      const handler = Row.batchHandler(
        (messages, context) => {
          attempts.push(...messages.map(({ body, attempt }) => `${body}#${attempt}`));
          if (attempts.length === 3) throw new Error('The whole batch fails');
          for (const message of messages) {
            if (message.body === 'bad') context.fail(message, new PermanentError('Never'));
            if (message.body === 'flaky') context.fail(message, new Error('Again'));
          }
        },
        { size: 3, wait: '1h' },
      );
      await peer.client.consume(QUEUE, [handler], { backoff: (attempt) => (attempt === 1 ? 0 : '1h') });
      await peer.settled({ delayed: 1, dead: 1 });
      onceEach(attempts, ['fine#1', 'flaky#1', 'bad#1', 'fine#2', 'flaky#2', 'bad#2'], 'the deliveries');
      const [[acked], [dead]] = [await peer.heard('acked'), await peer.heard('dead')];
      equal([acked?.message.body, dead?.failure.error?.message], ['fine', 'Never'], 'the ack and the dead letter');
    },
  },
  {
    title: 'competing batch handlers get each message once, in batches no larger than size',
    async run(t) {
      const peers = await joinThree(t);
      const batches: unknown[][] = [];
      const handler = Row.batchHandler((messages) => void batches.push(bodies(messages)), { size: 8, wait: 30 });
      for (const { client } of peers) await client.consume(QUEUE, [handler], { concurrency: 2 });
      await sendRows(peers[0], labels(200));
      await peers[0].settled();
      onceEach(batches.flat(), labels(200), 'the messages');
      between(Math.max(...batches.map(({ length }) => length)), 2, 8, 'the largest batch');
    },
  },
  {
    title: 'stop does not wait for a batch to fill, and loses none of it',
    async run(t) {
      const peer = await join(t);
      await sendRows(peer, labels(3));
      let handled = 0;
      const handler = Row.batchHandler(
        ({ length }) => {
          handled += length;
        },
        { size: 10, wait: '1h' },
      );
      const consumer = await peer.client.consume(QUEUE, [handler]);
      await peer.settled({ active: 3 });
      await consumer.stop({ timeout: '1h' });
      await peer.settled({ ready: 3 - handled });
    },
  },
]);
