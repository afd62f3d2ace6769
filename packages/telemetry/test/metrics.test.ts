import { PermanentError, systemClock } from '@ackord/core';
import { expect, onTestFinished, test } from 'vitest';
import { startRedis } from '../../../test/servers/index.ts';
import { BACKENDS, gate, next, useBackends } from '../../config/test/support.ts';
import { servePrometheus } from '../src/index.ts';
import { instrumented, Job } from './support.ts';

const urls = useBackends();

test.each(BACKENDS)('on %s a scrape shows outcomes, depths and the last poll', async (backend) => {
  const { client, scrape } = await instrumented(urls[backend]);
  const [running, finish] = [gate(), gate()];
  const ended = ['acked', 'retried', 'deferred', 'dead'].map((event) => next(client, event));
  await client.producer('idle').sendBatch([Job(1), Job(2)]);
  await client.producer('jobs').sendBatch(['ack', 'retry', 'defer', 'die', 'hang'].map((body) => Job(body)));
  const handle = async ({ body }, { defer }) => {
    if (body === 'retry') throw new (class Declined extends Error {})('no');
    if (body === 'defer') defer('1h');
    if (body === 'die') throw new PermanentError('no');
    if (body === 'hang') await Promise.all([running.open(), finish.opened]);
  };
  await client.consume('jobs', handle, { backoff: '1h' });
  await Promise.all([...ended, running.opened]);

  const metric = await scrape();
  finish.open();
  const depths = (queue) => ['ready', 'delayed', 'active', 'dead'].map((s) => metric('ackord_queue_depth', queue, s));
  expect({
    sent: metric('messaging_client_sent_messages_total', 'jobs'),
    sends: metric('messaging_client_operation_duration_count', 'jobs'),
    consumed: metric('messaging_client_consumed_messages_total', 'jobs'),
    processed: metric('messaging_process_duration_count', 'jobs'),
    lags: metric('ackord_message_lag_count', 'jobs'),
    acked: metric('ackord_messages_acked_total', 'jobs'),
    retried: metric('ackord_messages_retried_total', 'jobs', 'Declined'),
    deferred: metric('ackord_messages_deferred_total', 'jobs'),
    dead: metric('ackord_messages_dead_total', 'jobs', 'permanent'),
    running: metric('ackord_consumer_running', 'jobs'),
    up: metric('ackord_store_up', backend),
    jobs: depths('jobs'),
    idle: depths('idle'),
  }).toEqual({
    ...{ sent: 5, sends: 5, consumed: 5, processed: 4, lags: 5, acked: 1, retried: 1, deferred: 1, dead: 1 },
    ...{ running: 1, up: 1, jobs: [0, 2, 1, 1], idle: [2, 0, 0, 0] },
  });
  expect(metric('ackord_consumer_last_poll_age', 'jobs')).toBeLessThan(30);

  await client.queue('idle').purge();
  expect((await scrape())('ackord_queue_depth', 'idle')).toBe(0);
});

test.each(BACKENDS.filter((backend) => backend !== 'kestrel'))('on %s duplicates are counted', async (backend) => {
  const { client, scrape } = await instrumented(urls[backend]);
  for (const onDuplicate of ['keep', 'keep', 'keep', 'replace']) {
    await client.producer('jobs').send(Job(1, { unique: { onDuplicate } }));
  }
  const metric = await scrape();
  expect(['existing', 'replaced'].map((status) => metric('ackord_messages_duplicate_total', status))).toEqual([2, 1]);
});

test('lag and ages are seconds', async () => {
  let skipped = 0;
  const clock = { now: () => systemClock.now() + skipped, after: systemClock.after };
  const { client, scrape } = await instrumented('memory://', { clock });
  await client.consume('off', () => {}, { activators: [() => false] });
  await client.producer('jobs').send(Job(1));
  skipped = 600_000;
  const before = await scrape();
  const acked = next(client, 'acked');
  await client.consume('jobs', () => {});
  await acked;
  const after = await scrape();
  const minutes = [
    before('ackord_queue_oldest_ready_age', 'jobs'),
    before('ackord_consumer_last_poll_age', 'off'),
    after('ackord_message_lag_sum', 'jobs'),
    after('ackord_queue_oldest_ready_age', 'jobs'),
  ].map((seconds) => Math.round(seconds / 60));
  expect(minutes).toEqual([10, 10, 10, 0]);
});

test('a failure that is only counted is still logged', async () => {
  const { client, logged } = await instrumented('memory://');
  await client.producer('jobs').send(Job(1));
  await client.consume('jobs', () => Promise.reject(new Error('no')), { maxAttempts: 2, backoff: 0 });
  await expect
    .poll(() => logged, { timeout: 10_000 })
    .toEqual([expect.stringContaining('failed attempt 1'), expect.stringContaining('is dead')]);
});

test('while the store is down a scrape still answers, and says so', async () => {
  const server = await startRedis();
  onTestFinished(() => server.stop());
  const { client, scrape } = await instrumented(server.url);
  await client.producer('jobs').send(Job(1));
  await client.consume('other', () => {});
  const noticed = next(client, 'error');
  await server.kill();
  await noticed;
  const metric = await scrape();
  expect([metric('ackord_store_up'), metric('messaging_client_sent_messages_total')]).toEqual([0, 1]);
  expect(metric('ackord_client_errors_total')).toBeGreaterThan(0);
});

test('only the chosen queues are read, nothing is counted after stopping, and a closed client is down', async () => {
  const { client, telemetry, scrape, stop } = await instrumented('memory://', { observe: { queues: ['a'] } });
  await client.producer('b').send(Job(1));
  const metric = await scrape();
  expect([metric('ackord_queue_depth', 'a'), metric('ackord_queue_depth', 'b')]).toEqual([0, undefined]);
  expect(() => telemetry.observe(client)).toThrow('observed already');

  stop();
  const acked = next(client, 'acked');
  await client.consume('b', () => {});
  await acked;
  expect((await scrape())('ackord_messages_acked_total')).toBeUndefined();

  telemetry.observe(client);
  await client.close();
  expect((await scrape())('ackord_store_up')).toBe(0);
});

test('a consumer that has stopped runs nothing, and its last poll goes on ageing', async () => {
  const { client, scrape } = await instrumented('memory://');
  const running = gate();
  await client.producer('jobs').send(Job(1));
  const consumer = await client.consume('jobs', () => new Promise(running.open));
  await running.opened;
  const before = await scrape();
  await consumer.stop({ timeout: 0 });
  const after = await scrape();
  expect([before, after].map((metric) => metric('ackord_consumer_running', 'jobs'))).toEqual([1, 0]);
  expect(after('ackord_consumer_last_poll_age')).toBeGreaterThan(before('ackord_consumer_last_poll_age'));
});

test('the endpoint is on loopback, serves one path, and reports a port that is taken', async () => {
  const endpoint = await servePrometheus({ port: 0 });
  onTestFinished(() => endpoint.close());
  const { hostname, port } = new URL(endpoint.url);
  expect(hostname).toBe('127.0.0.1');
  expect((await fetch(new URL('/other', endpoint.url))).status).toBe(404);
  await expect(servePrometheus({ port: Number(port) })).rejects.toMatchObject({ code: 'EADDRINUSE' });
});
