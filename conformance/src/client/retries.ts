import { TimeoutError, untyped } from '@ackord/core';
import { casesOf } from '../case.ts';
import { between, check, equal, labels, like, onceEach } from '../harness/checks.ts';
import { aborted, Gate, throwing } from '../harness/inbox.ts';
import { compete, join } from '../harness/peer.ts';
import { ROUNDING } from './delays.ts';

const retried = casesOf({ law: 9 }, [
  {
    title: 'a throw brings another delivery after the backoff, with attempt one higher, on any consumer',
    async run(t) {
      const asked: unknown[] = [];
      const backoff = (attempt: number, error: unknown) => {
        asked.push([attempt, String(error)]);
        return attempt * 100;
      };
      const work = ({ attempt }: { attempt: number }) => attempt < 3 && Promise.reject(new Error(`failure ${attempt}`));
      const { seen, peer } = await compete(t, work, { backoff });
      const { id } = await peer.send('a');
      await peer.settled();
      equal(seen.attempts, ['a#1', 'a#2', 'a#3'], 'the deliveries');
      equal([...new Set(seen.messages.map((message) => message.id))], [id], 'their ids');
      equal(
        asked,
        [
          [1, 'Error: failure 1'],
          [2, 'Error: failure 2'],
        ],
        "the backoff's arguments",
      );
      const [first = 0, second = 0, third = 0] = seen.times;
      between(second - first, 100 - ROUNDING, Infinity, 'the first wait');
      between(third - second, 200 - ROUNDING, Infinity, 'the second wait');
    },
  },
  {
    title: 'the default backoff is about a second, with jitter, and holds up nothing',
    async run(t) {
      const peer = await join(t);
      await peer.sendAll(labels(20));
      const seen = await peer.consume(throwing(), { concurrency: 1 });
      await seen.count(20);
      const firsts = (await peer.heard('retried', 20)).filter(({ message }) => message.attempt === 1);
      for (const { delayMs } of firsts) between(delayMs, 500, 1500, 'the first backoff');
      check(new Set(firsts.map(({ delayMs }) => delayMs)).size > 1, 'backoffs that differ', firsts[0]?.delayMs);
    },
  },
  {
    title: "whatever is thrown counts as a failure, and a message's maxAttempts beats the consumer's",
    async run(t) {
      const peer = await join(t);
      const circular: Record<string, unknown> = {};
      circular.self = circular;
      const thrown = [undefined, 'text', circular];
      for (const index of thrown.keys()) await peer.send(index, index === 1 ? {} : { maxAttempts: index + 1 });
      const seen = await peer.consume(({ body }) => Promise.reject(thrown[Number(body)]), {
        maxAttempts: 2,
        backoff: 0,
      });
      await peer.deadLetters(3);
      onceEach(seen.attempts, ['0#1', '1#1', '1#2', '2#1', '2#2', '2#3'], 'the deliveries');
    },
  },
  {
    title: '1,000 messages that each defer once reach their work once, not early, with no attempt spent',
    async run(t) {
      const deferredAt = new Map<unknown, number>();
      const worked: unknown[] = [];
      let shortestWait = Infinity;
      const { seen, peer } = await compete(
        t,
        ({ body }, context) => {
          const since = deferredAt.get(body);
          if (since === undefined) {
            deferredAt.set(body, Date.now());
            context.defer(200);
          }
          shortestWait = Math.min(shortestWait, Date.now() - Number(since));
          worked.push(body);
        },
        { maxAttempts: 1 },
      );
      await peer.sendAll(labels(1000));
      await seen.count(2000);
      await peer.settled();
      onceEach(worked, labels(1000), 'the work');
      between(shortestWait, 200 - ROUNDING, Infinity, 'the shortest wait');
      equal([...new Set(seen.messages.map(({ attempt }) => attempt))], [1], 'the attempts');
    },
  },
  {
    title: 'defer decides the outcome even if the handler catches it',
    async run(t) {
      const peer = await join(t);
      await peer.sendAll(['returns', 'throws']);
      await peer.consume(
        ({ body }, context) => {
          try {
            context.defer('1h');
          } catch {
            if (body === 'throws') throw new Error('Something else');
          }
        },
        { maxAttempts: 1 },
      );
      await peer.settled({ delayed: 2 });
      like((await peer.heard('deferred', 2))[0], { delayMs: 3_600_000 }, 'the event');
    },
  },
]);

const timedOut = casesOf({ law: 10 }, [
  {
    title: 'at the timeout the signal aborts, before the retry starts, and the attempt fails',
    timed: true,
    async run(t) {
      const history: string[] = [];
      const runs: { waited: number; elapsed: number; reason: unknown }[] = [];
      const { peer } = await compete(
        t,
        async ({ attempt }, { signal }) => {
          const [start, elapsed] = [Date.now(), t.stopwatch()];
          history.push(`start ${attempt}`);
          await aborted(signal);
          history.push(`abort ${attempt}`);
          runs.push({ waited: Date.now() - start, elapsed: elapsed(), reason: signal.reason });
        },
        { timeout: 200, maxAttempts: 2, backoff: 0 },
      );
      await peer.send('a');
      const [letter] = await peer.deadLetters(1);
      equal(history, ['start 1', 'abort 1', 'start 2', 'abort 2'], 'the history');
      equal([letter?.failure?.reason, letter?.failure?.error?.code], ['exhausted', 'TIMEOUT'], 'the failure');
      for (const { waited, elapsed, reason } of runs) {
        check(reason instanceof TimeoutError, 'a TimeoutError as the reason', reason);
        between(waited, 195, Infinity, 'the time before the abort');
        t.inTime(elapsed, 300, 'the abort at a timeout of 200 ms');
      }
    },
  },
  {
    title: 'a handler that runs on keeps its slot and is reported, and its late result is discarded',
    async run(t) {
      const peer = await join(t);
      await peer.send('slow', { timeout: 50 });
      const gate = new Gate(t);
      const seen = await peer.consume(
        async ({ body }, context) => {
          if (body !== 'slow') return;
          await gate.wait();
          await context.send('late', untyped('result'));
        },
        { concurrency: 1, backoff: '1h' },
      );
      await peer.heard('overrun');
      await peer.send('next');
      await peer.settled({ ready: 1, delayed: 1 });
      await t.sleep(100);
      equal(seen.bodies, ['slow'], 'the deliveries while the slot is taken');
      gate.open();
      await seen.expect(['slow', 'next']);
      await peer.settled({ delayed: 1 });
      await peer.settled({}, 'late');
      equal(
        (await peer.heard('acked')).map(({ message }) => message.body),
        ['next'],
        'the acks',
      );
    },
  },
  {
    title: "extendTimeout, and a message's own timeout, beat the consumer's",
    timed: true,
    async run(t) {
      const peer = await join(t);
      await peer.sendAll(['extended', 'plain']);
      await peer.send('own', { timeout: '1m' });
      await peer.consume(
        async ({ body }, context) => {
          if (body === 'extended') context.extendTimeout('1m');
          await t.sleep(400);
        },
        { timeout: 100, maxAttempts: 1 },
      );
      equal((await peer.deadLetters(1))[0]?.body, 'plain', 'the one that timed out');
    },
  },
]);

export const retryCases = [...retried, ...timedOut];
