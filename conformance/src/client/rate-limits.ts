import { defineMessage, type Message } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, equal, Late, labels, onceEach } from '../harness/checks.ts';
import { Gate, Inbox } from '../harness/inbox.ts';
import { compete, join, joinThree } from '../harness/peer.ts';
import { QUEUE } from '../harness/trial.ts';
import { joinSkewed, ROUNDING } from './delays.ts';

const Call = defineMessage<string>('call');
const Free = defineMessage<string>('free');
const firstLetter = ({ body }: Message) => String(body).charAt(0);
const firstAttempts = (names: string[]) => names.map((name) => `${name}#1`);

/** How long after its permit a handler may start. One that starts late brings the next window's starts closer. */
const START_LAG = 50;

/** No stretch of `per` milliseconds may hold more than `limit` starts. */
function expectRate(times: readonly number[], limit: number, per: number): void {
  const offsets = times.map((time) => time - (times[0] ?? 0));
  if (offsets.slice(limit).every((offset, index) => offset - (offsets[index] ?? 0) >= per - START_LAG)) return;
  throw new Late(`expected at most ${limit} starts in ${per} ms, but saw starts at ${offsets.join(', ')} ms`);
}

export const rateLimitCases = casesOf({ law: 'rateLimits', needs: ['registry'] }, [
  {
    title: "a consumer's limit is shared by all clients, is reached, and spends no attempt",
    timed: true,
    async run(t) {
      const { seen, peer } = await compete(t, undefined, { rateLimit: { limit: 5, per: 400 }, maxAttempts: 1 });
      await peer.sendAll(labels(15));
      const elapsed = t.stopwatch();
      await seen.count(15);
      t.inTime(elapsed(), 1200 + t.guarantees.delayPrecision, '15 starts at 5 in 400 ms');
      await peer.settled();
      onceEach(seen.attempts, firstAttempts(labels(15)), 'the messages');
      expectRate(seen.times, 5, 400);
    },
  },
  {
    title: 'a limited key takes no slot, does not spin, and slows no other key',
    timed: true,
    async run(t) {
      const options = { rateLimit: { limit: 2, per: '1h', by: firstLetter }, concurrency: 1 } as const;
      const { seen, peers, peer } = await compete(t, undefined, options);
      await peer.sendAll([...labels(40, 'a'), 'b0', 'b1', 'c0']);
      await seen.count(5);
      await peer.settled({ delayed: 38 });
      const calls = () => peers.reduce((sum, { line }) => sum + line.calls.claim + line.calls.settle, 0);
      const before = calls();
      await t.sleep(400);
      between(calls() - before, 0, 40, 'the claims and settles of three consumers in 400 ms');
      equal(seen.messages.map(firstLetter).sort(), ['a', 'a', 'b', 'b', 'c'], 'the keys that ran');
    },
  },
  {
    title: "a handler's limit holds back only its own type, and its messages all run in the end",
    timed: true,
    async run(t) {
      const [calls, free] = [new Inbox(t), new Inbox(t)];
      const handlers = [
        Call.handler(calls.handler(), { rateLimit: { limit: 2, per: 400 } }),
        Free.handler(free.handler()),
      ];
      const peers = await joinThree(t);
      for (const { client } of peers) await client.consume(QUEUE, handlers, { concurrency: 1, maxAttempts: 1 });
      await peers[0].producer.sendBatch([
        ...labels(6).map((body) => Call(body)),
        ...labels(10).map((body) => Free(body)),
      ]);
      await free.count(10);
      between(calls.messages.length, 1, 4, 'the limited messages run by the time the others have');
      await peers[0].settled();
      onceEach(calls.attempts, firstAttempts(labels(6)), 'the limited messages');
      expectRate(calls.times, 2, 400);
    },
  },
  {
    title: 'a throttle holds back its whole key on every client, and no other key',
    timed: true,
    async run(t) {
      let until = 0;
      const { seen, peer } = await compete(
        t,
        (_, context) => {
          if (until > 0) return;
          until = Date.now() + 700;
          context.defer(700, { throttle: true });
        },
        { rateLimit: { limit: 100, per: 100, by: firstLetter }, maxAttempts: 1 },
      );
      await peer.send('a');
      await peer.settled({ delayed: 1 });
      await peer.sendAll([...labels(5, 'a'), 'b']);
      await peer.settled();
      equal(seen.bodies.slice(0, 2), ['a', 'b'], 'what ran first');
      onceEach(seen.attempts.slice(2), firstAttempts(['a', ...labels(5, 'a')]), 'the throttled messages');
      between((seen.times[2] ?? 0) - until, -ROUNDING, Infinity, 'the first start after the throttle ended');
    },
  },
  {
    title: "where the store has a clock, the workers' clocks move no limit",
    timed: true,
    async run(t) {
      const peers = await joinSkewed(t);
      const seen = new Inbox(t);
      const options = { rateLimit: { limit: 1, per: 300 }, concurrency: 1 };
      for (const { client } of peers) await client.consume(QUEUE, seen.handler(), options);
      await peers[1].sendAll(labels(4));
      await seen.count(4);
      expectRate(seen.times, 1, 300);
    },
  },
  {
    title: 'a message that is released while it waits for its permit does not start',
    async run(t) {
      const peer = await join(t);
      await peer.send('a');
      const rateLimit = {
        limit: 5,
        per: 100,
        by() {
          queueMicrotask(() => void seen.consumer.stop({ timeout: 0 }));
          return 'key';
        },
      };
      const gate = new Gate(t);
      const seen = await peer.consume(undefined, { rateLimit, activators: [() => gate.wait().then(() => true)] });
      gate.open();
      await t.until('the consumer to stop', async () => (await peer.client.health()).consumers.length === 0);
      await (await peer.consume(undefined, { rateLimit: { limit: 5, per: 100 } })).expect(['a']);
      equal(seen.bodies, [], 'the deliveries of the consumer that stopped');
    },
  },
  {
    title: 'a limit keeps the order of a group',
    needs: ['groups'],
    async run(t) {
      const peer = await join(t);
      await peer.sendAll(labels(6), { group: 'g' });
      await (await peer.consume(undefined, { rateLimit: { limit: 2, per: 100 } })).expect(labels(6));
    },
  },
]);
