// queue_classic's behaviours, numbered as in docs/coming-from.md. A job's method is a message's type.
import { memory } from '@ackord/adapter-memory';
import { postgres } from '@ackord/adapter-postgres';
import { connect, defineMessage, RefusedError, systemClock, UsageError } from '@ackord/core';
import { expect, inject, it, vi } from 'vitest';
import { labels } from '../conformance/src/harness/checks.ts';
import { aborted, Gate, Inbox, throwing } from '../conformance/src/harness/inbox.ts';
import { join } from '../conformance/src/harness/peer.ts';
import { bodies } from '../conformance/src/harness/store.ts';
import { QUEUE } from '../conformance/src/harness/trial.ts';
import { scenario } from './scenario.ts';

/** A client whose connections can be counted and killed by their application name. */
async function joinNamed(t) {
  const url = new URL(inject('postgresUrl'));
  url.searchParams.set('application_name', t.namespace);
  const peer = await join(t, { adapter: postgres(url.href) });
  const admin = await t.openConnection();
  const onEach = async (expression) =>
    (await admin.query(`SELECT ${expression} FROM pg_stat_activity WHERE application_name = $1`, [t.namespace]))
      .rowCount;
  return { peer, countConnections: () => onEach('pid'), killConnections: () => onEach('pg_terminate_backend(pid)') };
}

scenario('1. a job comes back with its method and arguments, on a named queue', async (peer, t) => {
  const Deliver = defineMessage('Mail.Sender').extend('deliver');
  const argumentLists = [[], ['one'], ['one', 2, { three: [3] }]];
  await peer.client.producer('mail').sendBatch(argumentLists.map((list) => Deliver(list)));
  const seen = new Inbox(t);
  await peer.client.consume('mail', [Deliver.handler(seen.handler())], { concurrency: 1 });
  await seen.expect(argumentLists);
  expect(seen.messages[0]).toMatchObject({ queue: 'mail', type: 'Mail.Sender/deliver' });
});

scenario(
  '2. the count follows enqueue and delete, a worked job is gone, and a failure is reported once',
  async (peer) => {
    const [deleted] = await peer.sendAll(['deleted', 'worked', 'failing']);
    await peer.settled({ ready: 3 });
    await peer.queue.cancel(deleted.id);
    await peer.settled({ ready: 2 });
    await peer.consume(({ body }) => body === 'failing' && Promise.reject(new Error('No')), { maxAttempts: 1 });
    await peer.settled({ dead: 1 });
    expect(await peer.heard('dead')).toMatchObject([{ message: { body: 'failing' } }]);
  },
);

scenario(
  '2, 12. more jobs, handlers and queues open no more connections than the pool has',
  async (_, t) => {
    const { peer, countConnections } = await joinNamed(t);
    for (const queue of labels(20, 'q')) await peer.consume(undefined, { concurrency: 50 }, queue);
    await Promise.all(labels(20, 'q').map((queue) => peer.sendAll(labels(20), {}, queue)));
    await peer.heard('acked', 400);
    expect(await countConnections()).toBeGreaterThan(0);
    expect(await countConnections()).toBeLessThanOrEqual(12);
  },
  ['postgres'],
);

scenario('3. jobs are listed and taken oldest first, and null arguments stay null', async (peer) => {
  await peer.sendAll(['older', null, 'newer']);
  expect(bodies((await peer.queue.list()).messages)).toEqual(['older', null, 'newer']);
  await (await peer.consume(undefined, { concurrency: 1 })).expect(['older', null, 'newer']);
});

scenario('4. a search finds a job by its method, and otherwise nothing', async ({ producer, queue }) => {
  const { id } = await producer.send(defineMessage('Report.run')([]));
  const search = async (text) => (await queue.list({ where: ({ type }) => type.includes(text) })).messages;
  expect(await search('Report')).toMatchObject([{ id }]);
  expect(await search('Invoice')).toEqual([]);
});

scenario('5, 6. each form of enqueue returns its id, waits for its time, and is counted apart', async (peer) => {
  const seen = await peer.consume();
  await peer.heard('polled');
  expect(seen.messages).toEqual([]);
  const at = Date.now() + 200;
  const sent = [];
  for (const options of [{ delay: 200 }, { at: new Date(at) }, { at: at + 0.5 }])
    sent.push(await peer.send('a', options));
  await seen.count(3);
  expect(seen.messages.map(({ id }) => id).sort()).toEqual(sent.map(({ id }) => id).sort());
  expect(Math.min(...seen.times)).toBeGreaterThanOrEqual(at - 2);
  await seen.consumer.stop();
  await peer.send('ready');
  await peer.sendAll(['a', 'b'], { delay: '1h' });
  await peer.settled({ ready: 1, delayed: 2 });
});

scenario('7. delete_all leaves other queues alone, and a worker prefers its leftmost queue', async (peer) => {
  for (const queue of ['low', 'high', QUEUE]) await peer.sendAll([queue, queue], {}, queue);
  expect(await peer.queue.purge()).toBe(2);
  const seen = await peer.consume(undefined, { concurrency: 1 }, [QUEUE, 'high', 'low']);
  await seen.expect(['high', 'high', 'low', 'low']);
});

scenario('8. an enqueue wakes a worker that would not poll again', async (sender, t) => {
  const clock = {
    now: Date.now,
    after: (ms, callback, purpose) => (purpose === 'poll' ? () => {} : systemClock.after(ms, callback)),
  };
  const worker = await join(t, { clock });
  const seen = await worker.consume();
  await worker.heard('polled');
  for (const count of [1, 2]) {
    await sender.send('a');
    await worker.heard('acked', count);
  }
  expect(seen.bodies).toEqual(['a', 'a']);
});

scenario(
  '9. an enqueue survives a killed connection and stores one job',
  async (_, t) => {
    const { peer, killConnections } = await joinNamed(t);
    for (const options of [{}, { delay: '1h' }]) {
      await peer.queue.stats();
      expect(await killConnections()).toBeGreaterThan(0);
      await peer.send('a', options);
    }
    await peer.settled({ ready: 1, delayed: 1 });
  },
  ['postgres'],
);

scenario(
  '9. a lasting error is raised',
  async (peer) => {
    peer.line.faults.send = () => Promise.reject(new RefusedError('The disk is full'));
    await expect(peer.send('a')).rejects.toMatchObject({
      code: 'SEND_REFUSED',
      message: expect.stringContaining('disk is full'),
    });
  },
  ['memory'],
);

scenario('10. stopping in the middle of a job unlocks it', async (peer) => {
  await peer.send('a');
  const seen = await peer.consume((_, { signal }) => aborted(signal).then(() => signal.throwIfAborted()));
  await seen.count(1);
  await seen.consumer.stop({ timeout: 0 });
  expect(await peer.queue.peek({ limit: 1 })).toMatchObject([{ body: 'a', attempt: 1 }]);
});

it('10. a failure of any kind is logged, and the job is kept for a retry', async () => {
  const logger = { warn: vi.fn(), error: vi.fn() };
  const client = await connect({ adapter: memory(), logger });
  await client.producer(QUEUE).send(defineMessage('job')([]));
  await client.consume(QUEUE, throwing(new SyntaxError('Unexpected token')), { backoff: '1h' });
  await vi.waitFor(() => expect(logger.warn).toHaveBeenCalledWith(expect.stringContaining('Unexpected token')), 10_000);
  expect(await client.queue(QUEUE).stats()).toMatchObject({ delayed: 1 });
  await client.close();
});

scenario("11. a dead worker's job is freed, with no call", async (peer, t) => {
  const dead = await join(t);
  await peer.send('a');
  await (await dead.consume(new Gate(t).wait, { lease: 300 })).count(1);
  await dead.line.kill();
  await (await peer.consume()).expect(['a']);
});

scenario(
  "12. an enqueue on the application's connection is part of its transaction",
  async (peer, t) => {
    const transaction = await t.openConnection();
    for (const end of ['ROLLBACK', 'COMMIT']) {
      await transaction.query('BEGIN');
      await peer.send(end, { transaction });
      await transaction.query(end);
    }
    expect(bodies((await peer.queue.list()).messages)).toEqual(['COMMIT']);
  },
  ['postgres'],
);

it('12. a missing URL is an error', async ({ onTestFinished }) => {
  vi.stubEnv('ACKORD_URL', undefined);
  onTestFinished(() => vi.unstubAllEnvs());
  await expect(connect()).rejects.toThrow(UsageError);
});

scenario('13. settings have defaults and overrides, and an unknown one is an error', async (peer, t) => {
  await peer.sendAll(labels(15));
  const gate = new Gate(t);
  await peer.consume(gate.wait);
  await peer.settled({ active: 10, ready: 5 });
  await peer.consume(gate.wait, { concurrency: 2 });
  await peer.settled({ active: 12, ready: 3 });
  await expect(peer.consume(undefined, { topBound: 9 })).rejects.toThrow(/topBound/);
});

scenario('14. 10,000 jobs are enqueued and worked', async (peer) => {
  await Promise.all(labels(10_000).map((body) => peer.send(body)));
  const seen = await peer.consume();
  await peer.settled();
  expect([seen.bodies.length, new Set(seen.bodies).size]).toEqual([10_000, 10_000]);
});
