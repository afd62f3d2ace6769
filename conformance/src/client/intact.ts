import { randomBytes } from 'node:crypto';
import { InvalidMessageError, PermanentError, untyped } from '@ackord/core';
import { casesOf } from '../case.ts';
import { check, equal, fails, labels, like, onceEach } from '../harness/checks.ts';
import { throwing } from '../harness/inbox.ts';
import { join } from '../harness/peer.ts';
import { QUEUE } from '../harness/trial.ts';

const AWKWARD_TEXT = ['nul \0', 'half an emoji \ud83d', '\udc00', 'line\r\nEND\r\n\ttab', '\u007f\u0085\u2028😀', ''];
const VALUES = [
  ...AWKWARD_TEXT,
  ...[2 ** 53 - 1, -(2 ** 53 - 1), 0.1 + 0.2, 1e-300, 0, false, null, [], {}, [[], {}, null]],
  { 'key \0': { b: 1, a: ['\ud83d'] } },
  JSON.parse('{"__proto__":{"polluted":true}}'),
  new Uint8Array(),
  Uint8Array.from({ length: 256 }, (_, byte) => byte),
];
const HEADERS = Object.fromEntries(AWKWARD_TEXT.map((text) => [`x-${text}`, text]));

/** Bytes may arrive as any kind of Uint8Array, such as a Buffer. */
const plain = (body: unknown) => (body instanceof Uint8Array ? new Uint8Array(body) : body);

const intact = casesOf({ law: 3 }, [
  {
    title: 'awkward bodies and headers arrive equal through a delay, a retry, a dead letter and a redrive',
    async run(t) {
      const peer = await join(t);
      const results = await peer.sendAll(VALUES, { delay: 20, headers: HEADERS });
      const sent = new Map(results.map(({ id }, index) => [id, VALUES[index]]));
      const failing = await peer.consume(throwing(), { maxAttempts: 2, backoff: 10 });
      const letters = await peer.deadLetters(VALUES.length);
      await failing.consumer.stop();
      await peer.queue.dead.redrive();
      const redriven = await peer.consume();
      await peer.settled();
      const all = [...failing.messages, ...letters, ...redriven.messages];
      equal(all.length, 4 * VALUES.length, 'the number of sightings');
      for (const { id, body, headers } of all) {
        equal(plain(body), sent.get(id), 'a body');
        equal({ ...headers }, HEADERS, 'the headers');
      }
    },
  },
  {
    title: 'a value that JSON would damage is refused with its path, and a Date becomes its ISO string',
    async run(t) {
      const peer = await join(t);
      for (const value of [new Map(), new Set(), Number.NaN, Number.POSITIVE_INFINITY, 1n, new Uint8Array(1)]) {
        const send = () => peer.send({ order: { lines: [1, { price: value }] } });
        const { message } = await fails(send, InvalidMessageError, `a body that holds ${String(value)}`);
        check(/order.+lines.+1.+price/.test(message), 'the path in the error', message);
      }
      await peer.send({ at: new Date(86_400_000) });
      await (await peer.consume()).expect([{ at: '1970-01-02T00:00:00.000Z' }]);
      await peer.settled();
    },
  },
  {
    title: 'changing an object after send, or in a handler, changes nothing stored',
    async run(t) {
      const peer = await join(t);
      const [body, headers, bytes] = [{ list: [1] }, { name: 'before' }, Uint8Array.of(1)];
      const sends = [peer.send(body, { headers }), peer.send(bytes, { headers })];
      body.list.push(2);
      headers.name = 'after';
      bytes[0] = 2;
      await Promise.all(sends);
      const seen = await peer.consume(
        ({ body: own, attempt }) => {
          if (attempt > 1) return;
          Reflect.set(Reflect.get(Object(own), 'list') ?? own, 0, 3);
          throw new Error('The first attempt fails');
        },
        { backoff: 0, concurrency: 1 },
      );
      await seen.count(4);
      const retried = seen.messages.filter(({ attempt }) => attempt === 2);
      equal(
        retried.map((each) => plain(each.body)),
        [{ list: [1] }, Uint8Array.of(1)],
        'the bodies',
      );
      for (const each of retried) equal({ ...each.headers }, { name: 'before' }, 'the headers');
    },
  },
  {
    title: 'a NUL or half an emoji in a body or a thrown error is recorded, and harms no neighbour',
    async run(t) {
      const peer = await join(t);
      const ordinary = labels(100);
      await peer.sendAll([...ordinary.slice(0, 50), ...AWKWARD_TEXT, ...ordinary.slice(50)]);
      const work = ({ body }: { body: unknown }) => {
        if (!ordinary.includes(String(body))) throw new Error(`<${body}>`);
      };
      await peer.consume(work, { maxAttempts: 2, backoff: 0 });
      for (const { body, failure } of await peer.deadLetters(AWKWARD_TEXT.length)) {
        equal(failure?.error?.message, `<${body}>`, 'the recorded error');
      }
      const acked = (await peer.heard('acked', 100)).map(({ message }) => message.body);
      onceEach(acked, ordinary, 'the ordinary messages');
    },
  },
  {
    title: 'a NUL or half an emoji in a unique key or a group makes a key of its own',
    needs: ['unique', 'groups'],
    async run(t) {
      const peer = await join(t);
      const keys = ['k', 'k\0', 'k\ud83d', 'k\ud83e', 'k\ufffd', '😀'.repeat(100)];
      for (const key of keys) {
        const statuses = [];
        for (const body of [1, 2])
          statuses.push((await peer.send(body, { unique: { key, onDuplicate: 'keep' } })).status);
        equal(statuses, ['stored', 'existing'], `two sends with the key ${JSON.stringify(key)}`);
        await peer.send(3, { group: key });
      }
      const seen = await peer.consume(() => t.sleep(t.harness.patience), { concurrency: 20 });
      await seen.count(2 * keys.length);
    },
  },
  {
    title: 'bytes near the size limit arrive whole, and can die with a long error',
    async run(t) {
      const peer = await join(t);
      const bytes = Buffer.alloc(16 * 2 ** 20 - 1024, randomBytes(997));
      await peer.send(bytes);
      const seen = await peer.consume(throwing(new PermanentError('x'.repeat(4096))));
      await peer.heard('dead');
      const [body] = seen.bodies;
      check(body instanceof Uint8Array && bytes.equals(body), 'the same bytes', body);
      await peer.settled({ dead: 1 });
    },
  },
]);

const bare = casesOf({ law: 'bare', needs: ['bare'] }, [
  {
    title: 'bare items arrive as untyped text or bytes, and are retried like any other message',
    async run(t) {
      const peer = await join(t);
      const bytes = Uint8Array.of(0xff, 0xfe, 0);
      await peer.client.producer(QUEUE, { bare: true }).sendBatch([untyped('text é'), untyped(bytes)]);
      const store = await t.open();
      const held = await store.expect([Buffer.from('text é').toString('base64'), '//4A'], 'the stored bytes');
      await store.release(...held);
      const seen = await peer.consume(throwing(), { maxAttempts: 2, backoff: 0, concurrency: 1 });
      const letters = await peer.deadLetters(2);
      equal(
        letters.map(({ body }) => plain(body)),
        ['text é', bytes],
        'the dead letters',
      );
      like(seen.messages[0], { type: undefined, body: 'text é', attempt: 1 }, 'the first delivery');
      equal(seen.messages.length, 4, 'the number of deliveries');
    },
  },
]);

export const intactCases = [...intact, ...bare];
