import { AckordError, type Message } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, check, equal, fails, labels, onceEach } from '../harness/checks.ts';
import { watchedClock } from '../harness/clocks.ts';
import { Inbox } from '../harness/inbox.ts';
import { compete, join } from '../harness/peer.ts';
import { QUEUE, type Trial } from '../harness/trial.ts';

/** Clocks that count whole milliseconds can disagree by this much. */
export const ROUNDING = 2;
/** Around and past the longest timer that Node can set. */
const LONG_WAITS = [2 ** 31 - 1, 2 ** 31, 400 * 86_400_000];

/** Three clients whose clocks are ten minutes apart, if the store has a clock of its own to rule them. */
export async function joinSkewed(t: Trial) {
  const store = await t.open();
  const skew = store.adapter.time ? 600_000 : 0;
  await store.close();
  const skewed = (by: number) => join(t, { clock: watchedClock(by) });
  return Promise.all([skewed(-skew), skewed(0), skewed(skew)]);
}

export const delayCases = casesOf({ law: 5 }, [
  {
    title: 'a delayed message never runs early, runs on time, and blocks nothing',
    timed: true,
    async run(t) {
      const lateness = new Map<unknown, () => number>();
      const observed: { body: unknown; early: number; late: number }[] = [];
      const sentAt = new Map<unknown, number>();
      const work = ({ body, dueAt }: Message) => {
        observed.push({ body, early: Number(dueAt) - Date.now(), late: lateness.get(body)?.() ?? 0 });
      };
      const { seen, peer } = await compete(t, work);
      await peer.send('far', { delay: '1h' });
      const delays = [900, 150, 650, 400];
      for (const [index, delay] of delays.entries()) {
        sentAt.set(delay, Date.now());
        await peer.send(delay, index % 2 ? { delay } : { at: new Date(Date.now() + delay) });
        const elapsed = t.stopwatch();
        lateness.set(delay, () => elapsed() - delay);
      }
      await seen.count(delays.length);
      onceEach(seen.bodies, delays, 'the messages');
      for (const [index, { body, early, late }] of observed.entries()) {
        const waited = Number(seen.times[index]) - Number(sentAt.get(body));
        check(waited >= Number(body) - ROUNDING && early <= ROUNDING, `a wait of ${body} ms`, { waited, early });
        t.inTime(late, t.guarantees.delayPrecision, `the message delayed by ${body} ms to start, once due,`);
      }
    },
  },
  {
    title: 'dueAt is the time that was asked for, even one in the past',
    async run(t) {
      const peer = await join(t);
      const times = [Date.now() - 60_000, Date.now() + 100];
      for (const at of times) await peer.send(at, { at });
      const seen = await peer.consume();
      await seen.count(2);
      for (const { body, dueAt } of seen.messages) equal(dueAt, new Date(Number(body)), 'dueAt');
    },
  },
  {
    title: 'a delay longer than the lease gives one run, though its sender and a consumer restart meanwhile',
    timed: true,
    async run(t) {
      const options = { lease: 300 };
      const { seen, peers } = await compete(t, undefined, options);
      const [sender, killed, survivor] = peers;
      const sentAt = Date.now();
      await sender.send('delayed', { delay: 1000 });
      await sender.send('ready');
      await seen.expect(['ready'], 'what runs first');
      await survivor.settled({ delayed: 1 });
      await Promise.all([sender.client.close(), killed.line.kill()]);
      await (await join(t)).client.consume(QUEUE, seen.handler(), options);
      await survivor.settled();
      equal(seen.attempts, ['ready#1', 'delayed#1'], 'the deliveries');
      between((seen.times[1] ?? 0) - sentAt, 1000 - ROUNDING, Infinity, 'the wait');
    },
  },
  {
    title: "where the store has a clock, the workers' clocks move no delay, expiry or lease",
    timed: true,
    async run(t) {
      const peers = await joinSkewed(t);
      const seen = new Inbox(t);
      const handler = seen.handler(() => t.sleep(600));
      for (const { client } of peers) await client.consume(QUEUE, handler, { lease: 400, concurrency: 1 });
      const sentAt = Date.now();
      await Promise.all(peers.map((peer, index) => peer.send(`m${index}`, { delay: 400, ttl: '1m' })));
      await peers[1].settled();
      onceEach(seen.bodies, labels(3), 'the messages');
      for (const time of seen.times) between(time - sentAt, 400 - ROUNDING, Infinity, 'the wait');
    },
  },
  {
    title: 'a wait past the longest timer, as delay, ttl, backoff, deferral or timeout, neither ends early nor spins',
    timed: true,
    async run(t) {
      const peer = await join(t);
      const warnings: string[] = [];
      const noteOverflow = ({ name }: Error) => name === 'TimeoutOverflowWarning' && warnings.push(name);
      process.on('warning', noteOverflow);
      t.onEnd(() => process.off('warning', noteOverflow));
      for (const wait of LONG_WAITS) {
        await peer.send('delay', { delay: wait });
        await peer.sendAll(['backoff', 'defer', 'timeout'], { timeout: wait, ttl: wait, headers: { wait: `${wait}` } });
      }
      const seen = await peer.consume(
        async ({ body, headers }, context) => {
          const wait = Number(headers.wait);
          if (body === 'defer') context.defer(wait);
          if (body === 'backoff') throw Object.assign(new Error('Later'), { wait });
          await t.sleep(50);
        },
        { backoff: (_, error) => Reflect.get(Object(error), 'wait') },
      );
      await peer.settled({ delayed: 9 });
      const claims = peer.line.calls.claim;
      await t.sleep(400);
      between(peer.line.calls.claim - claims, 0, 20, 'the claims in 400 idle milliseconds');
      equal([seen.messages.length, peer.events.acked.length], [9, 3], 'the deliveries and the acks');
      equal([...peer.events.error, ...warnings], [], 'the errors and warnings');
    },
  },
  {
    title: 'a wait that is no duration is refused',
    async run(t) {
      const peer = await join(t);
      for (const wait of [Number.NaN, Number.POSITIVE_INFINITY]) {
        for (const option of ['delay', 'at', 'ttl', 'timeout']) {
          await fails(() => peer.send('a', { [option]: wait }), AckordError, `a send with ${option}: ${wait}`);
        }
        for (const option of ['backoff', 'timeout', 'lease']) {
          await fails(
            () => peer.consume(undefined, { [option]: wait }),
            AckordError,
            `consuming with ${option}: ${wait}`,
          );
        }
      }
      await peer.settled();
    },
  },
]);
