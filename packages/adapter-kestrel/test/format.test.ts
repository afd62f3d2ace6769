import { readFileSync } from 'node:fs';
import { FormatError, manualClock, RefusedError } from '@ackord/core';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Names } from '../src/names.ts';
import { ReplyReader } from '../src/protocol/reply-reader.ts';
import { bodies, openQueue, record } from './open.ts';
import { otherClient, startKestrel } from './servers.ts';

const base64 = (bytes) => Buffer.from(bytes).toString('base64');

describe('format 1', () => {
  const fixture = JSON.parse(readFileSync(new URL('fixtures/format-1.json', import.meta.url), 'utf8'));
  const start = 1_798_761_600_000;
  const id = (last) => `01a2ce8b-d400-7000-8000-00000000000${last}`;
  const records = [
    { id: id(1), envelope: '[1]', body: '{"to":"é"}' },
    { id: id(2), envelope: '[1]', body: '"was due"', at: start - 100_000 },
    { envelope: '', body: base64('plain bytes') },
    { id: id(3), envelope: '[1]', body: '"in a second"', at: start + 1000 },
    { envelope: '', body: base64('delayed bytes'), at: start + 1000 },
  ];
  const open = (server, clock) => openQueue(server.url, { namespace: 'shop', queue: 'mail.out', clock });

  test('is read', async () => {
    const server = await startKestrel();
    for (const [name, items] of Object.entries(fixture)) await otherClient(server).set(name, ...items);
    const clock = manualClock(start);
    const queue = await open(server, clock);
    expect(await queue.stats()).toEqual({ ready: 3, delayed: 2, active: 0 });
    const claimed = await queue.drain();
    clock.advanceTo(start + 1000);
    claimed.push(...(await queue.drain()));
    const expected = records.map(({ at, ...parts }) => (parts.envelope ? { ...parts, dueAt: at } : parts));
    expect(claimed).toMatchObject(expected);
  });

  test('is written', async () => {
    const server = await startKestrel();
    await (await open(server, manualClock(start))).send(records.map((each) => record(each.body, each)));
    const other = otherClient(server);
    const unstamped = (item) => String(item).replace(/ \d{16} /, ' ');
    expect(await other.names()).toEqual(Object.keys(fixture));
    for (const [name, items] of Object.entries(fixture)) {
      for (const item of items) expect(unstamped(await other.get(name))).toBe(unstamped(item));
    }
  });

  test('a newer one is refused by name, and left where it is', async () => {
    const server = await startKestrel();
    const [queue, other] = [await openQueue(server.url), otherClient(server)];
    await queue.send(['before']);
    await other.set('q', '~ackord/2 whatever comes');
    await other.set('default::q:w3', '~ackord/2 delayed');
    await queue.send(['after']);
    expect(bodies(await queue.take())).toEqual(['before']);
    await expect(queue.take()).rejects.toThrow(/format 2.*format 1/);
    await expect.poll(() => queue.errors).toEqual([expect.any(FormatError)]);
    expect(await queue.stats()).toEqual({ ready: 2, delayed: 1, active: 1 });
  });

  test('a damaged record is claimed as its bytes', async () => {
    const server = await startKestrel();
    const damaged = ['~ackord/1 record 1 - -\nnot a record', '~ackord/1 torn'];
    await otherClient(server).set('q', ...damaged);
    const claimed = await (await openQueue(server.url)).drain();
    expect(claimed).toMatchObject([
      { envelope: '', body: base64('not a record') },
      { envelope: '', body: base64(damaged[1]) },
    ]);
  });
});

describe('bare items', () => {
  const items = ['text', '', 'END\r\n', Buffer.from([0, 255, 13, 10]), `${record('').id}[1]\tlike a record`];

  test('from another client are claimed as records with no envelope', async () => {
    const server = await startKestrel();
    await otherClient(server).set('q', ...items);
    const claimed = await (await openQueue(server.url)).drain();
    expect(claimed).toMatchObject(items.map((item) => ({ envelope: '', body: base64(item) })));
  });

  test('are written as they are, also after a delay', async () => {
    const server = await startKestrel();
    const clock = manualClock();
    const [queue, other] = [await openQueue(server.url, { clock }), otherClient(server)];
    for (const delay of [undefined, 5000]) {
      await queue.send(items.map((item) => record(base64(item), { envelope: '', delay })));
      clock.advanceTo(clock.now() + 6000);
      await queue.release(await queue.take());
      for (const item of items) expect(await other.get('q')).toEqual(Buffer.from(item));
    }
  });

  test('that look like ours arrive intact', async () => {
    const queue = await openQueue((await startKestrel()).url);
    const sent = ['~ackord/1 bytes 1 - -\ninner', '~ackord/9 '].map(base64);
    await queue.send(sent.map((body) => record(body, { envelope: '' })));
    expect(bodies(await queue.drain())).toEqual(sent);
  });
});

describe('names', () => {
  test.each([
    ['default', 'emails', 'emails'],
    ['default', 'app:e-mails_2', 'app:e-mails_2'],
    ['default', 'mail.out', 'default::mail:dout'],
    ['default', 'emails::dead', 'default::emails::dead'],
    ['shop', 'app:emails', 'shop::app:cemails'],
  ])('in %s, %s is %s', (namespace, queue, name) => {
    expect(new Names(namespace).ready(queue)).toBe(name);
  });

  test('each Kestrel queue leads back to its own queue, and to none of another namespace', () => {
    const namespaces = ['default', 'a', 'w1', 'c'];
    const piece = fc.constantFrom(':', '::', '.', 'c', 'd', 'w1', ':w1', 'a', 'default', 'dead');
    const queues = fc.string({ unit: piece, minLength: 1, maxLength: 6 });
    const rungs = fc.option(fc.nat(24), { nil: undefined });
    const property = fc.property(fc.constantFrom(...namespaces), queues, rungs, (namespace, queue, rung) => {
      const names = new Names(namespace);
      const name = rung === undefined ? names.ready(queue) : names.rung(queue, rung);
      expect(name).toMatch(/^[\w:-]+$/);
      for (const each of namespaces) expect(new Names(each).queueOf(name)).toBe(each === namespace ? queue : undefined);
    });
    fc.assert(property, { seed: 3, numRuns: 3000 });
  });

  test('the longest that a user can choose fits, and one that does not is refused', () => {
    const names = new Names('n'.repeat(40));
    expect(names.rung(`${'.'.repeat(80)}::dead`, 24).length).toBeLessThanOrEqual(236);
    expect(() => names.ready('.'.repeat(100))).toThrow(RefusedError);
  });

  test("queues() lists other clients' queues, but none that Ackord could not name", async () => {
    const server = await startKestrel();
    for (const name of ['theirs', 'parent+child', 'shop::q', 'default::plain'])
      await otherClient(server).set(name, 'x');
    expect(await (await openQueue(server.url)).adapter.queues()).toEqual(['theirs']);
  });
});

test('replies are read alike wherever they are cut', () => {
  const replies = fc.array(fc.oneof(fc.constantFrom('END', 'STORED'), fc.uint8Array({ maxLength: 40 })));
  const property = fc.property(replies, fc.infiniteStream(fc.integer({ min: 1, max: 30 })), (sent, cuts) => {
    const parts = sent.flatMap((reply) =>
      typeof reply === 'string' ? [`${reply}\r\n`] : [`VALUE q 7 ${reply.length}\r\n`, reply, '\r\n'],
    );
    const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
    const read = [];
    const reader = new ReplyReader(
      (line) => read.push(line),
      ({ data, flags }) => read.push(flags === 7 && new Uint8Array(data)),
    );
    const chunk = Buffer.alloc(64, '\n');
    for (let offset = 0; offset < bytes.length; ) {
      const length = bytes.copy(chunk, 0, offset, Math.min(bytes.length, offset + cuts.next().value));
      reader.push(chunk, length);
      offset += length;
    }
    expect(read).toEqual(sent);
  });
  fc.assert(property, { seed: 3 });
});
