import { AckordError, defineMessage, type Message, PermanentError, untyped } from '@ackord/core';
import { casesOf } from '../case.ts';
import { equal, fails, labels, onceEach } from '../harness/checks.ts';
import { Gate, throwing } from '../harness/inbox.ts';
import { compete, join } from '../harness/peer.ts';
import { QUEUE, type Trial } from '../harness/trial.ts';

const REPLACE = { unique: { key: 'k', onDuplicate: 'replace' } } as const;
const KEEP = { unique: { key: 'k', onDuplicate: 'keep' } } as const;

/** Work that notes in `overlaps` each message that starts while another with its first letter runs. */
function exclusive(t: Trial) {
  const overlaps: unknown[] = [];
  const busy = new Set<string>();
  const work = async ({ body }: Message) => {
    const key = String(body).charAt(0);
    if (busy.has(key)) overlaps.push(body);
    busy.add(key);
    await t.sleep(2);
    busy.delete(key);
  };
  return { overlaps, work };
}

const priority = casesOf({ law: 18, needs: ['priority'] }, [
  {
    title: 'higher priority is claimed first, in order within one, and a retry keeps its own',
    timed: true,
    async run(t) {
      const peer = await join(t);
      await peer.sendAll(['low1', 'low2'], { priority: -100 });
      await peer.send('plain1');
      await peer.send('plain2', { priority: 0 });
      await peer.sendAll(['high1', 'high2'], { priority: 100 });
      const expected = ['high1', 'high2', 'plain1', 'plain2', 'low1', 'low2'];
      const failing = await peer.consume(throwing(), { concurrency: 1, backoff: 300 });
      await failing.count(6);
      await failing.consumer.stop();
      equal(failing.bodies.slice(0, 6), expected, 'the order');
      await peer.send('newer', { priority: 50 });
      await peer.settled({ ready: 7 });
      const retried = await peer.consume(undefined, { concurrency: 1 });
      await retried.expect(expected.toSpliced(2, 0, 'newer'), 'the order of the retries');
    },
  },
  {
    title: 'competing consumers take every urgent message before any of a backlog',
    async run(t) {
      const sender = await join(t);
      await sender.sendAll(labels(50));
      await sender.sendAll(labels(6, 'urgent'), { priority: 1 });
      const gate = new Gate(t);
      const { seen } = await compete(t, gate.wait, { concurrency: 2 });
      await seen.count(6);
      onceEach(seen.bodies, labels(6, 'urgent'), 'the first six');
      gate.open();
      await sender.settled();
      onceEach(seen.bodies.slice(6), labels(50), 'the backlog');
    },
  },
  {
    title: 'a priority that is no integer from -100 to 100 is refused',
    async run(t) {
      const peer = await join(t);
      for (const priority of [101, -101, 0.5, Number.NaN]) {
        await fails(() => peer.send('a', { priority }), AckordError, `a priority of ${priority}`);
      }
      await peer.settled();
    },
  },
]);

const unique = casesOf({ law: 19, needs: ['unique'] }, [
  {
    title: 'send reports stored, replaced or existing with the surviving id, and no marker outlives its message',
    async run(t) {
      const peer = await join(t);
      const { id } = await peer.send('first', { ...REPLACE, delay: '1h' });
      equal(await peer.send('second', KEEP), { id, status: 'existing' }, 'a keep');
      equal(await peer.send('third', REPLACE), { id, status: 'replaced' }, 'a replace');
      const seen = await peer.consume();
      await peer.settled();
      equal(
        seen.messages.map((message) => [message.id, message.body]),
        [[id, 'third']],
        'the deliveries',
      );
      equal((await peer.send('fourth', KEEP)).status, 'stored', 'a keep after the ack');
    },
  },
  {
    title: 'the default key is a fingerprint of type and body',
    async run(t) {
      const { producer } = await join(t);
      const [Poll, Other] = [defineMessage<object>('poll'), defineMessage<object>('other')];
      const body = { a: 1, b: { c: 2, d: 3 } };
      const outgoings = [
        Poll(body),
        Poll({ b: { d: 3, c: 2 }, a: 1 }, { headers: { ignored: 'yes' } }),
        Poll({ ...body, a: 2 }),
        Other(body),
        untyped(body),
      ];
      const results = await producer.sendBatch(outgoings, { unique: { onDuplicate: 'keep' } });
      equal(
        results.map(({ status }) => status),
        ['stored', 'existing', 'stored', 'stored', 'stored'],
        'the statuses',
      );
    },
  },
  {
    title: 'a key is never handled twice at once by competing consumers, and its last body is never lost',
    async run(t) {
      const { overlaps, work } = exclusive(t);
      const { seen, peers, peer } = await compete(t, work);
      const stored = await Promise.all(
        peers.map(async (sender) => {
          const results = [];
          for (const body of labels(25, 'k')) results.push(await sender.send(body, REPLACE));
          return results.filter(({ status }) => status === 'stored').length;
        }),
      );
      await peer.settled();
      equal(overlaps, [], 'the overlaps');
      equal(
        seen.messages.length,
        stored.reduce((sum, count) => sum + count),
        'one delivery for each "stored"',
      );
      equal(seen.bodies.at(-1), 'k24', 'the last body');
    },
  },
  {
    title: 'if the held one fails while a newer waits, the newer survives, at the earlier time',
    async run(t) {
      const peer = await join(t);
      await peer.send('old', REPLACE);
      const seen = await peer.consume(
        async ({ body }) => {
          if (body !== 'old') return;
          await peer.send('new', { ...REPLACE, delay: '1h' });
          throw new Error('The old one fails');
        },
        { backoff: 10 },
      );
      await peer.settled();
      equal(seen.attempts, ['old#1', 'new#1'], 'the deliveries');
    },
  },
  {
    title: 'if the held one dies while a newer waits, both are kept',
    async run(t) {
      const peer = await join(t);
      await peer.send('old', REPLACE);
      const dieBehindTwin = () => peer.send('new', REPLACE).then(throwing(new PermanentError('No')));
      const seen = await peer.consume(({ body }) => body === 'old' && dieBehindTwin());
      equal((await peer.deadLetters(1))[0]?.body, 'old', 'the dead letter');
      equal(seen.bodies, ['old', 'new'], 'the deliveries');
    },
  },
  {
    title: 'a handler can re-send itself to poll, for more rounds than it has attempts',
    async run(t) {
      const options = { unique: { onDuplicate: 'replace' }, delay: 5 } as const;
      let rounds = 0;
      const { seen, peer } = await compete(
        t,
        ({ body }, { send }) => ++rounds < 8 && send(QUEUE, untyped(body, options)),
        { maxAttempts: 1 },
      );
      await peer.send('poll', options);
      await seen.count(8);
      await peer.settled();
      equal([seen.attempts, seen.mostAtOnce], [Array(8).fill('poll#1'), 1], 'the rounds and the most at once');
    },
  },
  {
    title: 'unique is refused together with group',
    needs: ['groups'],
    async run(t) {
      const peer = await join(t);
      await fails(() => peer.send('a', { ...KEEP, group: 'g' } as never), AckordError, 'a send with both');
      await peer.settled();
    },
  },
]);

const groups = casesOf({ law: 20, needs: ['groups'] }, [
  {
    title: 'competing consumers hold a group one message at a time, in order, through retries and dead letters',
    async run(t) {
      const { overlaps, work } = exclusive(t);
      const failing = async (message: Message) => {
        await work(message);
        const position = String(message.body).slice(1);
        if (position === '5') throw new PermanentError('No');
        if (position === '2' && message.attempt < 3) throw new Error('Again');
      };
      const { seen, peer } = await compete(t, failing, { backoff: 15 });
      const names = ['a', 'b', 'c', 'd'];
      await Promise.all(names.flatMap((group) => labels(8, group).map((body) => peer.send(body, { group }))));
      await peer.settled({ dead: 4 });
      equal(overlaps, [], 'the overlaps');
      for (const group of names) {
        const expected = [0, 1, 2, 2, 2, 3, 4, 5, 6, 7].map((position) => group + position);
        equal(
          seen.bodies.filter((body) => String(body).startsWith(group)),
          expected,
          `the order of group ${group}`,
        );
      }
    },
  },
  {
    title: "a group keeps its order through its consumer's crash",
    timed: true,
    async run(t) {
      const [victim, heir] = [await join(t), await join(t)];
      await victim.sendAll(labels(3), { group: 'g' });
      await (await victim.consume(new Gate(t).wait, { lease: 400 })).expect(['m0']);
      const seen = await heir.consume();
      await victim.line.kill();
      await seen.expect(labels(3));
    },
  },
  {
    title: 'a message joins its group when first due, and a deferred one keeps its place',
    async run(t) {
      const peer = await join(t);
      await peer.send('not due', { group: 'g', delay: '1h' });
      await peer.sendAll(['a', 'b'], { group: 'g' });
      let deferrals = 0;
      const seen = await peer.consume((_, context) => deferrals++ === 0 && context.defer(100));
      await seen.expect(['a', 'a', 'b']);
      await peer.settled({ delayed: 1 });
    },
  },
  {
    title: "one group's backlog never delays another group",
    async run(t) {
      const peer = await join(t);
      await peer.sendAll(labels(2000, 'busy'), { group: 'busy' });
      await peer.sendAll(labels(5), { group: 'quiet' });
      const gate = new Gate(t);
      const seen = await peer.consume(({ body }) => body === 'busy0' && gate.wait(), { concurrency: 2 });
      await seen.expect(['busy0', ...labels(5)]);
      await peer.queue.purge();
    },
  },
]);

export const keyCases = [...priority, ...unique, ...groups];
