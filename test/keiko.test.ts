// Keiko's scenarios, numbered as in docs/coming-from.md. Its `push` is a unique send that replaces, its `ensure` one that
// keeps, and a missed ack is a handler that times out.
import { defineMessage, manualClock } from '@ackord/core';
import { describe, expect } from 'vitest';
import { aborted, Gate, Inbox, throwing } from '../conformance/src/harness/inbox.ts';
import { join } from '../conformance/src/harness/peer.ts';
import { QUEUE } from '../conformance/src/harness/trial.ts';
import { scenario } from './scenario.ts';

const push = (peer, body = 'a', options = {}) => peer.send(body, { unique: { onDuplicate: 'replace' }, ...options });
const ensure = (peer) => peer.send('a', { unique: { onDuplicate: 'keep' } });
const MISSING_ACKS = { timeout: 200, backoff: 0, maxAttempts: 5 };
const missAck = (_, { signal }) => aborted(signal);
const missAcks = (count) => (message, context) => message.attempt <= count && missAck(message, context);

/** Works the queue until it has these counts, and returns the deliveries. */
async function work(peer, handler?, options?, counts?) {
  const seen = await peer.consume(handler, options);
  await peer.settled(counts);
  await seen.consumer.stop();
  return seen.attempts;
}

/** A handler that does `action` during the first delivery only. */
function once(action) {
  let deliveries = 0;
  return (message, context) => ++deliveries === 1 && action(message, context);
}

/** Lets one ack be missed, doing `meanwhile` first, and leaves what comes of that waiting. */
async function missOneAck(peer, meanwhile = () => {}) {
  let active = true;
  const handler = async (message, context) => {
    active = false;
    await meanwhile();
    await missAck(message, context);
  };
  const { consumer } = await peer.consume(handler, {
    ...MISSING_ACKS,
    timeout: 700,
    activators: [() => active],
    concurrency: 1,
  });
  await peer.heard('retried');
  await consumer.stop();
}

describe('the queue', () => {
  scenario('1. an empty queue delivers nothing', async (peer) => {
    const seen = await peer.consume();
    await peer.heard('polled');
    expect(seen.bodies).toEqual([]);
  });

  scenario('2. one pushed message is delivered', async (peer) => {
    await push(peer);
    expect(await work(peer)).toEqual(['a#1']);
  });

  scenario('3, 14. two different messages are both delivered, in order', async (peer) => {
    await push(peer, 'b');
    await push(peer, 'a');
    expect(await work(peer, undefined, { concurrency: 1 })).toEqual(['b#1', 'a#1']);
  });

  scenario('4. a message delayed by an hour is not delivered early', async (peer) => {
    await push(peer, 'a', { delay: '1h' });
    await push(peer, 'marker');
    expect(await work(peer, undefined, {}, { delayed: 1 })).toEqual(['marker#1']);
  });

  scenario(
    '5. it is delivered once exactly that hour has passed',
    async (_, t) => {
      const clock = manualClock();
      const peer = await join(t, { clock });
      const dueAt = clock.now() + 3_600_000;
      await push(peer, 'a', { delay: '1h' });
      clock.advanceTo(dueAt - 1);
      const seen = await peer.consume();
      await peer.heard('polled');
      expect(seen.bodies).toEqual([]);
      clock.advanceTo(dueAt);
      await seen.expect(['a']);
    },
    ['memory'],
  );

  scenario('6. an acked message does not return after its timeout', async (peer) => {
    await push(peer);
    await push(peer, 'marker', { delay: 400 });
    expect(await work(peer, undefined, MISSING_ACKS)).toEqual(['a#1', 'marker#1']);
  });

  scenario('7. an unacked message returns', async (peer) => {
    await push(peer);
    expect(await work(peer, missAcks(1), MISSING_ACKS)).toEqual(['a#1', 'a#2']);
  });

  scenario('8. a message with a timeout of its own returns only after that', async (peer) => {
    await push(peer, 'a', { timeout: 500 });
    const seen = await peer.consume(missAcks(1), MISSING_ACKS);
    await seen.count(2);
    expect(seen.times[1] - seen.times[0]).toBeGreaterThanOrEqual(450);
  });

  scenario('9. after two missed acks it is delivered a third time', async (peer) => {
    await push(peer);
    expect(await work(peer, missAcks(2), MISSING_ACKS)).toEqual(['a#1', 'a#2', 'a#3']);
  });

  scenario('10, 33. after five it is retried four times and dead once, and stays so', async (peer) => {
    await push(peer);
    expect(await work(peer, missAck, MISSING_ACKS, { dead: 1 })).toEqual(['a#1', 'a#2', 'a#3', 'a#4', 'a#5']);
    await push(peer, 'marker');
    expect(await work(peer, undefined, {}, { dead: 1 })).toEqual(['marker#1']);
    expect([peer.events.retried.length, peer.events.dead.length]).toEqual([4, 1]);
  });

  scenario('11. a delayed push and then an immediate one give one delivery, now', async (peer) => {
    await push(peer, 'a', { delay: '1h' });
    await push(peer);
    expect(await work(peer)).toEqual(['a#1']);
  });

  scenario('12. rescheduling a delayed message to now delivers it once', async (peer) => {
    const { id } = await push(peer, 'a', { delay: '1h' });
    expect(await peer.queue.reschedule(id, { delay: 0 })).toBe(true);
    expect(await work(peer)).toEqual(['a#1']);
  });

  scenario('13. rescheduling an absent message creates nothing', async (peer) => {
    expect(await peer.queue.reschedule({ key: 'absent' }, { delay: 0 })).toBe(false);
    expect(await work(peer)).toEqual([]);
  });

  scenario('15. two identical pushes give one delivery', async (peer) => {
    await Promise.all([push(peer), push(peer)]);
    expect(await work(peer)).toEqual(['a#1']);
  });

  scenario(
    '16, 17. a push between delivery and ack is held back, and delivered once after the ack',
    async (peer, t) => {
      await push(peer);
      const gate = new Gate(t);
      const seen = await peer.consume(once(gate.wait));
      await seen.count(1);
      await push(peer);
      await push(peer, 'marker');
      await seen.expect(['a', 'marker']);
      gate.open();
      await peer.settled();
      expect(seen.bodies).toEqual(['a', 'marker', 'a']);
    },
  );

  for (const [title, options] of [
    ['18. a twin delayed by an hour and a missed ack give one more delivery, promptly', { delay: '1h' }],
    ['20, 32. an immediate twin and a missed ack give one retry event and one more delivery', {}],
  ]) {
    scenario(title, async (peer) => {
      await push(peer);
      await missOneAck(peer, () => push(peer, 'a', options));
      await peer.settled({ ready: 1 });
      expect(await work(peer)).toEqual(['a#1']);
      expect(peer.events.retried).toHaveLength(1);
    });
  }

  scenario('19. an identical push after the ack is delivered', async (peer) => {
    await push(peer);
    await work(peer);
    await push(peer);
    expect(await work(peer)).toEqual(['a#1']);
  });

  scenario(
    '21, 31. a missed ack is reported and requeued, and an identical push then gives one delivery',
    async (peer) => {
      await push(peer);
      await missOneAck(peer);
      expect(peer.events.retried).toMatchObject([{ message: { body: 'a' }, error: { code: 'TIMEOUT' } }]);
      await peer.settled({ ready: 1 });
      await push(peer);
      expect(await work(peer)).toEqual(['a#1']);
    },
  );

  scenario('22, 23. ensuring an absent message delivers it once, however often it is ensured', async (peer) => {
    expect([(await ensure(peer)).status, (await ensure(peer)).status]).toEqual(['stored', 'existing']);
    expect(await work(peer, () => ensure(peer))).toEqual(['a#1']);
  });
});

describe('monitoring', () => {
  const find = async ({ queue }) => (await queue.list({ where: ({ body }) => body === 'a' })).messages;

  scenario('24. a new queue counts nothing and matches no predicate', async (peer) => {
    expect(await peer.queue.stats()).toMatchObject({ ready: 0, delayed: 0, active: 0, dead: 0 });
    expect(await find(peer)).toEqual([]);
  });

  scenario('25. a push is reported, counted and found by a predicate', async (peer) => {
    const { id } = await push(peer);
    expect(peer.events.sent).toMatchObject([{ id, queue: QUEUE, status: 'stored' }]);
    await peer.settled({ ready: 1 });
    expect(await find(peer)).toMatchObject([{ id }]);
  });

  scenario('26. a duplicate push is reported, and not counted', async (peer) => {
    await push(peer);
    await push(peer);
    expect(peer.events.sent.map(({ status }) => status)).toEqual(['stored', 'replaced']);
    await peer.settled({ ready: 1 });
  });

  scenario('27. a delayed push is reported, and counted as delayed', async (peer) => {
    await push(peer, 'a', { delay: '1h' });
    expect(peer.events.sent).toHaveLength(1);
    await peer.settled({ delayed: 1 });
  });

  scenario('28, 29. a poll, a start with its lag and an ack are reported and counted', async (peer, t) => {
    const at = Date.now() - 1000;
    const { id } = await push(peer, 'a', { at });
    const gate = new Gate(t);
    await peer.consume(gate.wait);
    const [{ message, lagMs }] = await peer.heard('started');
    expect([message.id, peer.events.polled[0]]).toEqual([id, { queue: QUEUE, count: 1 }]);
    expect(lagMs).toBeGreaterThanOrEqual(995);
    expect(lagMs).toBeLessThanOrEqual(Date.now() - at + 5);
    await peer.settled({ active: 1 });
    gate.open();
    expect(await peer.heard('acked')).toMatchObject([{ message: { id } }]);
    await peer.settled();
  });

  scenario('30. a poll that finds nothing overdue is still reported', async (peer) => {
    await peer.consume();
    expect((await peer.heard('polled'))[0]).toEqual({ queue: QUEUE, count: 0 });
  });
});

describe('the processor', () => {
  const [Parent, Other] = [defineMessage('parent'), defineMessage('other')];

  async function route(peer, t, outgoing, counts?) {
    const [parents, others] = [new Inbox(t), new Inbox(t)];
    await peer.producer.send(outgoing);
    const handlers = [Other.handler(others.handler()), Parent.handler(parents.handler())];
    const consumer = await peer.client.consume(QUEUE, handlers, { maxAttempts: 1 });
    await peer.settled(counts);
    await consumer.stop();
    return { parents: parents.bodies, others: others.bodies, acks: peer.events.acked.length };
  }

  scenario('34. with an activator off, the queue is never touched', async (peer, t) => {
    await push(peer);
    let asked = 0;
    await peer.consume(undefined, { activators: [() => true, () => ++asked < 0] });
    await t.until('the activator to be asked twice', () => asked >= 2);
    expect(peer.line.calls.claim).toBe(0);
  });

  scenario('35. with no capacity, nothing is claimed', async (peer, t) => {
    await push(peer);
    await (await peer.consume(new Gate(t).wait, { concurrency: 1 })).count(1);
    await push(peer, 'b');
    await (await (await join(t)).consume()).expect(['b']);
    expect(peer.events.polled.map(({ count }) => count).filter(Boolean)).toEqual([1]);
    expect((await peer.client.health()).consumers).toMatchObject([{ running: 1 }]);
  });

  scenario('36. a message reaches only its own handler, and is acked', async (peer, t) => {
    expect(await route(peer, t, Parent('a'))).toEqual({ parents: ['a'], others: [], acks: 1 });
  });

  scenario("37. a subtype reaches only its parent's handler, and is acked", async (peer, t) => {
    expect(await route(peer, t, Parent.extend('child')('a'))).toEqual({ parents: ['a'], others: [], acks: 1 });
  });

  scenario('38. an unhandled type reaches no handler, is not acked, and dies', async (peer, t) => {
    expect(await route(peer, t, defineMessage('third')('a'), { dead: 1 })).toEqual({
      parents: [],
      others: [],
      acks: 0,
    });
    expect(peer.events.dead).toMatchObject([{ failure: { error: { code: 'NO_HANDLER' } } }]);
  });

  scenario("39. a throwing handler's message is not acked", async (peer) => {
    await push(peer);
    expect(await work(peer, throwing(), { backoff: '1h' }, { delayed: 1 })).toEqual(['a#1']);
    expect(peer.events.acked).toEqual([]);
  });
});
