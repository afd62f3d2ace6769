import { AckordError, defineMessage, PublishError, RefusedError } from '@ackord/core';
import { casesOf } from '../case.ts';
import { equal, fails, labels, like, onceEach } from '../harness/checks.ts';
import { compete, join, joinThree } from '../harness/peer.ts';
import { QUEUE } from '../harness/trial.ts';

const Order = defineMessage<string>('order');
const Paid = Order.extend<string>('paid');
const Refund = defineMessage<string>('refund');

const destinations = async (publishing: Promise<object>) => Object.keys(await publishing).sort();

export const topicCases = casesOf({ law: 'topics' }, [
  {
    title: 'static routes give one copy to each queue that takes the type or an ancestor',
    async run(t) {
      const { client } = await join(t, { routes: { order: [QUEUE], 'order/paid': [QUEUE, 'billing'] } });
      const { seen, peer } = await compete(t);
      equal(await destinations(client.publish(Order('order'))), [QUEUE], "the parent's destinations");
      await Promise.all(labels(20).map((body) => client.publish(Paid(body), { headers: { trace: 'abc' } })));
      const billing = await peer.consume(undefined, {}, 'billing');
      await peer.settled();
      await peer.settled({}, 'billing');
      onceEach(seen.bodies, ['order', ...labels(20)], 'the copies of a queue with two routes');
      onceEach(billing.bodies, labels(20), "the copies of the subtype's queue");
      like(billing.messages[0], { type: 'order/paid', headers: { trace: 'abc' } }, 'a copy');
    },
  },
  {
    title: 'no destination is an error unless it is allowed',
    async run(t) {
      const { client } = await join(t, { routes: { order: [QUEUE] } });
      await fails(() => client.publish(Refund('a')), AckordError, 'a publish with no destination');
      equal(await destinations(client.publish(Refund('a'), { allowUnrouted: true })), [], 'its destinations');
    },
  },
  {
    title: 'a partial failure names the queues missed, and the others get their copy',
    async run(t) {
      const peer = await join(t, { routes: { order: ['full', QUEUE] } });
      const { line } = peer;
      line.faults.send = (queue, ...rest) =>
        queue === 'full' ? Promise.reject(new RefusedError('The queue is full')) : line.inner.send(queue, ...rest);
      const { missed } = await fails(() => peer.client.publish(Order('a')), PublishError, 'the publish');
      equal(missed, ['full'], 'the queues missed');
      await peer.settled({ ready: 1 });
    },
  },
  {
    title: 'subscriptions are durable, add to static routes, and apply to the very next publish of any client',
    needs: ['registry'],
    async run(t) {
      const [subscriber, admin] = [await join(t), await join(t)];
      const publisher = await join(t, { routes: { order: ['static'] } });
      const reach = (outgoing = Paid('a')) => destinations(publisher.client.publish(outgoing));
      equal(await reach(), ['static'], 'the destinations at first');
      await subscriber.client.subscribe(QUEUE, [Order, Paid, Refund]);
      await subscriber.client.subscribe('static', [Order]);
      await subscriber.client.close();
      equal(await reach(), [QUEUE, 'static'], 'the destinations after subscribing');
      await admin.client.unsubscribe(QUEUE, [Order, Paid]);
      equal(await reach(), ['static'], 'the destinations after unsubscribing');
      equal(await destinations(publisher.client.publish(Refund('b'))), [QUEUE], 'the type that was kept');
      await admin.client.unsubscribe(QUEUE);
      await fails(() => publisher.client.publish(Refund('c')), AckordError, 'a publish after the last unsubscribe');
      await admin.settled({ ready: 2 });
      await admin.settled({ ready: 3 }, 'static');
    },
  },
  {
    title: 'subscriptions that race are all kept',
    needs: ['registry'],
    async run(t) {
      const peers = await joinThree(t);
      const types = [Order, Refund, defineMessage<string>('third')];
      const queues = labels(4, 'q');
      await Promise.all(
        peers.flatMap(({ client }, index) =>
          queues.map((queue) => client.subscribe(queue, types.slice(index, index + 1))),
        ),
      );
      for (const type of types)
        equal(await destinations(peers[0].client.publish(type('a'))), queues, 'the destinations');
    },
  },
]);
