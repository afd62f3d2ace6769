import { connect, defineMessage, InvalidMessageError, untyped } from '@ackord/core';
import { context, propagation, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { expect, onTestFinished, test, vi } from 'vitest';
import { BACKENDS, gate, next, useBackends } from '../../config/test/support.ts';
import { createTelemetry } from '../src/index.ts';
import { instrumented, Job } from './support.ts';

const urls = useBackends();
const idOf = (span) => span.spanContext().spanId;

test.each(BACKENDS)('on %s a trace runs from the caller through retries to what the handler sends', async (backend) => {
  const { client, tracer, spans } = await instrumented(urls[backend]);
  const request = tracer.startSpan('request');
  const baggage = propagation.createBaggage({ tenant: { value: 'acme' } });
  const caller = propagation.setBaggage(trace.setSpan(context.active(), request), baggage);
  const { id } = await context.with(caller, () => client.producer('jobs').send(Job(1, { headers: { own: 'kept' } })));
  const seen = [];
  const acked = next(client, 'acked');
  const handle = async ({ attempt, headers }, { send }) => {
    if (attempt === 1) throw new RangeError('cannot reach redis://:hunter2@cache');
    await send('mail', untyped(1));
    seen.push(headers.own, propagation.getActiveBaggage().getEntry('tenant').value, idOf(trace.getActiveSpan()));
  };
  await client.consume('jobs', handle, { backoff: 0 });
  await acked;

  const [[sent], [failed, handled], [mailed]] = ['send jobs', 'process jobs', 'send mail'].map(spans);
  const common = { 'messaging.system': 'ackord', 'messaging.destination.name': 'jobs', 'messaging.message.id': id };
  const named = (name) => ({ ...common, 'messaging.operation.name': name, 'messaging.operation.type': name });
  expect([sent.kind, handled.kind]).toEqual([SpanKind.PRODUCER, SpanKind.CONSUMER]);
  expect(sent.attributes).toEqual({ ...named('send'), 'ackord.message.type': 'job', 'ackord.send.status': 'stored' });
  expect(handled.attributes).toEqual({
    ...named('process'),
    'ackord.message.type': 'job',
    'ackord.message.attempt': 2,
  });
  expect([sent, failed, handled, mailed].map((span) => span.parentSpanContext.spanId)).toEqual(
    [request, sent, sent, handled].map(idOf),
  );
  expect(handled.links.map((link) => link.context.spanId)).toEqual([idOf(sent)]);
  expect(seen).toEqual(['kept', 'acme', idOf(handled)]);
  expect(handled.status.code).toBe(SpanStatusCode.UNSET);
  expect(failed.status).toEqual({ code: SpanStatusCode.ERROR, message: 'cannot reach redis://:***@cache' });
  expect(failed.attributes['error.type']).toBe('RangeError');
  expect(failed.events).toMatchObject([{ name: 'exception', attributes: { 'exception.type': 'RangeError' } }]);
  expect(JSON.stringify(failed.events)).not.toContain('hunter2');
});

test.each(BACKENDS)('on %s sends that are not awaited keep their order, each in a span of its own', async (backend) => {
  const { client, spans } = await instrumented(urls[backend]);
  const producer = client.producer('jobs');
  await Promise.all([producer.send(Job(0)), producer.sendBatch([Job(1), Job(2)]), producer.send(Job(3))]);
  const messages = await client.queue('jobs').peek();
  expect(messages.map(({ body }) => body)).toEqual([0, 1, 2, 3]);
  const spanOf = (id) => spans('send jobs').find((span) => span.attributes['messaging.message.id'] === id);
  for (const { id, headers } of messages) expect(headers.traceparent).toContain(idOf(spanOf(id)));
});

test('a deferral is no error, from a handler or by hand', async () => {
  const { client, spans } = await instrumented('memory://');
  const deferred = next(client, 'deferred', 2);
  await Promise.all(['a', 'b'].map((queue) => client.producer(queue).send(Job(1))));
  await client.consume('a', (_, { defer }) => defer('1h'));
  for await (const delivery of client.receive('b')) {
    await delivery.defer('1h');
    break;
  }
  await deferred;
  for (const span of [spans('process a')[0], spans('process b')[0]]) {
    expect([span.status.code, span.events, span.attributes['error.type']]).toEqual([
      SpanStatusCode.UNSET,
      [],
      undefined,
    ]);
    expect(span.attributes['ackord.message.deferred']).toBe(true);
  }
});

test('a span ends at the timeout, once, though its handler runs on', async () => {
  const { client, spans, scrape } = await instrumented('memory://');
  const [retried, finish] = [next(client, 'retried'), gate()];
  await client.producer('jobs').send(Job(1));
  await client.consume('jobs', () => finish.opened, { timeout: 20, backoff: '1h' });
  await retried;
  expect(spans('process jobs').map((span) => span.attributes['error.type'])).toEqual(['TimeoutError']);
  finish.open();
  expect((await scrape())('messaging_process_duration_count')).toBe(1);
});

test('a refused send is an error span, and rejects as it would without telemetry', async () => {
  const { client, spans, scrape } = await instrumented('memory://');
  const validate = async () => ({ issues: [{ message: 'no' }] });
  const Checked = defineMessage('checked', { '~standard': { version: 1, vendor: 'test', validate } });
  await expect(client.producer('jobs').send(Checked(1))).rejects.toThrow(InvalidMessageError);
  expect(spans('send jobs')).toMatchObject([{ status: { code: SpanStatusCode.ERROR } }]);
  expect((await scrape())('messaging_client_sent_messages_total', 'InvalidMessageError')).toBe(1);
});

test('a message with no context, or a broken one, does not join the trace of the one before', async () => {
  const { client, spans } = await instrumented('memory://', { sendMiddleware: [] });
  const traceId = 'a'.repeat(32);
  const headers = [{ traceparent: `00-${traceId}-${'b'.repeat(16)}-01` }, {}, { traceparent: 'nonsense' }];
  await client.producer('jobs').sendBatch(headers.map((each) => Job(1, { headers: each })));
  const acked = next(client, 'acked', 3);
  await client.consume('jobs', async () => {}, { concurrency: 1 });
  await acked;
  expect(spans('process jobs').map((span) => span.parentSpanContext?.traceId)).toEqual([traceId, undefined, undefined]);
});

test('with continueTrace off, a handler starts a trace that links to the send', async () => {
  const { client, spans } = await instrumented('memory://', { options: { continueTrace: false } });
  const acked = next(client, 'acked');
  await client.producer('jobs').send(Job(1));
  await client.consume('jobs', () => {});
  await acked;
  const [[sent], [handled]] = ['send jobs', 'process jobs'].map(spans);
  expect(handled.spanContext().traceId).not.toBe(sent.spanContext().traceId);
  expect(handled.links.map((link) => link.context.spanId)).toEqual([idOf(sent)]);
});

test('each message of a batch has its own span and outcome', async () => {
  const { client, spans } = await instrumented('memory://');
  const ended = Promise.all([next(client, 'acked'), next(client, 'retried')]);
  const [good, bad] = await client.producer('jobs').sendBatch([Job(1), Job(2)]);
  const handler = Job.batchHandler((messages, { fail }) => fail(messages[1], 'no'), { size: 2, wait: '20s' });
  await client.consume('jobs', handler, { backoff: '1h' });
  await ended;
  const errors = spans('process jobs').map(({ attributes }) => [
    attributes['messaging.message.id'],
    attributes['error.type'],
  ]);
  expect(Object.fromEntries(errors)).toStrictEqual({ [good.id]: undefined, [bad.id]: '_OTHER' });
});

test('with no SDK it adds no header and no listener', async () => {
  const telemetry = createTelemetry();
  const client = await connect({ url: 'memory://', ...telemetry.hooks });
  onTestFinished(() => client.close());
  const on = vi.spyOn(client, 'on');
  telemetry.observe(client);
  expect(on).not.toHaveBeenCalled();
  const acked = next(client, 'acked');
  await client.producer('plain').send(Job(1));
  await client.consume('plain', () => {});
  expect((await acked)[0].message.headers).toEqual({});
});
