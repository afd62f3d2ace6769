import {
  AckordError,
  BatchError,
  defineMessage,
  LimitError,
  manualClock,
  RefusedError,
  SendError,
  UnavailableError,
  untyped,
} from '@ackord/core';
import { casesOf } from '../case.ts';
import { check, equal, fails, labels, like } from '../harness/checks.ts';
import { fastForward } from '../harness/clocks.ts';
import { silence } from '../harness/line.ts';
import { join } from '../harness/peer.ts';
import { QUEUE } from '../harness/trial.ts';

const UUID_V7 = /^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/;

const stored = casesOf({ law: 1 }, [
  {
    title: 'when send resolves the store has the message, with the id that it reported',
    async run(t) {
      const [sender, reader] = [await join(t), await join(t)];
      const before = Date.now();
      const { id, status } = await sender.send('a');
      check(UUID_V7.test(id) && status === 'stored', 'a UUIDv7 and the status "stored"', { id, status });
      like(await reader.queue.stats(), { ready: 1 }, 'the stats right after the send');
      await sender.line.kill();
      const seen = await reader.consume();
      await seen.count(1);
      const [message] = seen.messages;
      like(message, { id, queue: QUEUE, type: undefined, body: 'a', headers: {}, attempt: 1 }, 'the message');
      check(Math.abs(Number(message?.sentAt) - before) < 60_000, 'sentAt to be the time of the send', message?.sentAt);
    },
  },
  {
    title: 'a failed send says within 30 s whether it was refused or its fate is unknown',
    async run(t) {
      const clock = manualClock();
      const peer = await join(t, { clock });
      const failures = [
        { fate: 'refused', cause: new RefusedError('The store is full') },
        { fate: 'refused', cause: new UnavailableError('The store is down') },
        { fate: 'unknown', cause: new Error('The connection broke') },
        { fate: 'unknown', cause: undefined },
      ];
      for (const { fate, cause } of failures) {
        peer.line.fail(cause ? () => Promise.reject(cause) : silence);
        const what = `a send that meets ${cause ?? 'silence'}`;
        const error = await fails(() => fastForward(clock, 30_000, peer.send('a')), SendError, what);
        equal(error.fate, fate, `the fate of ${what}`);
      }
      peer.line.restore();
      await peer.send('b');
      await peer.settled({ ready: 1 });
    },
  },
  {
    title: 'a send is not called refused if an earlier try may have stored it',
    async run(t) {
      const clock = manualClock();
      const peer = await join(t, { clock });
      peer.line.faults.send = () => {
        peer.line.cut();
        return Promise.reject(new Error('The connection broke'));
      };
      const error = await fails(() => fastForward(clock, 30_000, peer.send('a')), SendError, 'the send');
      equal(error.fate, 'unknown', 'its fate');
    },
  },
  {
    title: 'every call to a silent store settles within 30 s, also one that waits behind another',
    async run(t) {
      const clock = manualClock();
      const { client, queue, line, producer } = await join(t, { clock });
      line.fail(silence);
      const behind = new Promise((resolve) => clock.after(1, () => resolve(producer.send(untyped('behind')))));
      const calls = [producer.send(untyped('first')), behind, queue.stats(), queue.purge(), client.queues()];
      for (const outcome of await fastForward(clock, 30_001, Promise.allSettled(calls))) {
        check(outcome.status === 'rejected' && outcome.reason instanceof AckordError, 'an AckordError', outcome);
      }
    },
  },
  {
    title: 'a send whose reply was lost is repeated, and stored once if the store has tokens',
    async run(t) {
      const peer = await join(t);
      peer.line.dropNextReply('send');
      await peer.sendAll(['a', 'b']);
      await peer.send('c');
      const seen = await peer.consume(undefined, { concurrency: 1 });
      await peer.settled();
      equal(t.guarantees.sendTokens ? seen.bodies : [...new Set(seen.bodies)], ['a', 'b', 'c'], 'the deliveries');
    },
  },
  {
    title: 'a bad message fails alone, though it shared a batch',
    async run(t) {
      const peer = await join(t);
      const { line } = peer;
      line.faults.send = async (queue, records, ...rest) => {
        const taken = records.filter(({ body }) => body.length < 1000);
        if (taken.length > 0) await line.inner.send(queue, taken, ...rest);
        const refusal = { status: 'refused', error: new Error('Too large for this store') } as const;
        return records.map((each) => (taken.includes(each) ? { status: 'stored' } : refusal));
      };
      const mixed = (good: string) => [`${good}1`, new Map(), 'x'.repeat(1000), `${good}2`];
      const outcome = (result: object) => {
        const error = Reflect.get(result, 'reason') ?? Reflect.get(result, 'error');
        return error?.code ?? 'stored';
      };
      const expected = ['stored', 'INVALID_MESSAGE', 'SEND_REFUSED', 'stored'];
      const singles = await Promise.allSettled(mixed('a').map(async (body) => peer.send(body)));
      equal(singles.map(outcome), expected, 'sends made in one tick');
      const { results } = await fails(() => peer.sendAll(mixed('b')), BatchError, 'a batch with bad items');
      equal(results.map(outcome), expected, "the batch's results");
      await (await peer.consume(undefined, { concurrency: 1 })).expect(['a1', 'a2', 'b1', 'b2']);
      await peer.settled();
    },
  },
  {
    title: 'a message past a limit is refused, and one at the limits is stored',
    async run(t) {
      const peer = await join(t);
      const nested = (depth: number): unknown => (depth === 0 ? 1 : [nested(depth - 1)]);
      await fails(() => peer.send('x'.repeat(16 * 2 ** 20 + 1)), LimitError, 'a message over 16 MiB');
      await fails(() => peer.send(nested(101)), LimitError, 'nesting 101 deep');
      for (const name of ['', 'x'.repeat(81), 'a::b', 'a b', 'a/b', 'a\r\nb', 'é']) {
        await fails(() => peer.sendAll(['a'], {}, name), AckordError, `the queue name ${JSON.stringify(name)}`);
      }
      const longest = 'Az09_-.:'.repeat(10);
      await peer.sendAll([nested(100)], {}, longest);
      await (await peer.consume(undefined, {}, longest)).expect([nested(100)]);
      await peer.settled();
    },
  },
]);

const inOrder = casesOf({ law: 4 }, [
  {
    title: "one client's sends are first claimed in call order, awaited or not, single or in batches",
    async run(t) {
      const [sender, reader] = [await join(t), await join(t)];
      const seen = await reader.consume(undefined, { concurrency: 1 });
      const sent = labels(300);
      const pending: Promise<unknown>[] = [];
      for (let index = 0; index < sent.length; index += 5) {
        pending.push(sender.send(sent[index]), sender.sendAll(sent.slice(index + 1, index + 4)));
        pending.push(sender.client.producer(QUEUE).send(untyped(sent[index + 4])));
        if (index % 25 === 0) await t.sleep(1);
      }
      await Promise.all(pending);
      await seen.expect(sent);
    },
  },
  {
    title: 'a send that waits for its schema or its middleware is not overtaken',
    async run(t) {
      const validate = (value: unknown) => t.sleep(30).then(() => ({ value }));
      const Slow = defineMessage('slow', { '~standard': { version: 1, vendor: 'conformance', validate } });
      const peer = await join(t, {
        sendMiddleware: [({ headers }, next) => (headers.slow ? t.sleep(15).then(() => next()) : next())],
      });
      await Promise.all([peer.producer.send(Slow('a')), peer.send('b', { headers: { slow: 'yes' } }), peer.send('c')]);
      await (await peer.consume(undefined, { concurrency: 1 })).expect(['a', 'b', 'c']);
    },
  },
  {
    title: 'a send that is being retried is not overtaken by later ones',
    async run(t) {
      const peer = await join(t);
      peer.line.cut();
      const first = peer.send('first');
      await t.until('the first try', () => peer.line.calls.send > 0);
      peer.line.restore();
      await Promise.all([first, peer.send('second')]);
      await (await peer.consume(undefined, { concurrency: 1 })).expect(['first', 'second']);
    },
  },
]);

export const sendingCases = [...stored, ...inOrder];
