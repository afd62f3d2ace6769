import { Deferred, type Middleware, type SendMiddleware } from '@ackord/core';
import {
  context,
  defaultTextMapGetter,
  defaultTextMapSetter,
  type Meter,
  ROOT_CONTEXT,
  SpanKind,
  type TextMapPropagator,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import { BUCKETS, MESSAGE_ID, MESSAGE_TYPE, ofOperation } from './conventions.ts';
import { Operation } from './operation.ts';

/** What spans and their metrics are made with. */
export interface Tools {
  readonly tracer: Tracer;
  readonly meter: Meter;
  readonly propagator: TextMapPropagator;
}

const seconds = (description: string) => ({ description, unit: 's', advice: { explicitBucketBoundaries: BUCKETS } });

/** A span for each send, whose context travels in the message's headers. */
export function sending({ tracer, meter, propagator }: Tools): SendMiddleware {
  const measures = {
    duration: meter.createHistogram('messaging.client.operation.duration', seconds('Time until a send is confirmed')),
    count: meter.createCounter('messaging.client.sent.messages', { description: 'Sends tried', unit: '{message}' }),
  };
  return async ({ queue, type }, next) => {
    const attributes = ofOperation('send', queue);
    const caller = context.active();
    const span = tracer.startSpan(`send ${queue}`, { kind: SpanKind.PRODUCER, attributes }, caller);
    if (type !== undefined) span.setAttribute(MESSAGE_TYPE, type);
    const operation = new Operation(span, attributes, measures);
    try {
      const headers = {};
      propagator.inject(trace.setSpan(caller, span), headers, defaultTextMapSetter);
      // Not in the span's context: the store's call serves a whole batch, and does not belong to its first message.
      const result = await next(Object.keys(headers).length > 0 ? headers : undefined);
      span.setAttribute(MESSAGE_ID, result.id).setAttribute('ackord.send.status', result.status);
      operation.end();
      return result;
    } catch (error) {
      operation.fail(error);
      throw error;
    }
  };
}

/** A span for each attempt, which is the active one while the handler runs. */
export function processing({ tracer, meter, propagator }: Tools, continuesTrace: boolean): Middleware {
  const measures = { duration: meter.createHistogram('messaging.process.duration', seconds('Time in a handler')) };
  const consumed = meter.createCounter('messaging.client.consumed.messages', {
    description: 'Deliveries to a handler',
    unit: '{message}',
  });
  return async ({ id, queue, type, headers, attempt }, { signal }, next) => {
    const attributes = ofOperation('process', queue);
    // Not from the active context, which is that of whatever message ran before.
    const carried = propagator.extract(ROOT_CONTEXT, headers, defaultTextMapGetter);
    const sender = trace.getSpanContext(carried);
    const span = tracer.startSpan(
      `process ${queue}`,
      { kind: SpanKind.CONSUMER, attributes, links: sender && [{ context: sender }], root: !continuesTrace },
      carried,
    );
    span.setAttribute(MESSAGE_ID, id).setAttribute('ackord.message.attempt', attempt);
    if (type !== undefined) span.setAttribute(MESSAGE_TYPE, type);
    consumed.add(1, attributes);
    const operation = new Operation(span, attributes, measures);
    // A timeout or a lost lease ends the attempt, whatever the handler goes on to do.
    signal.addEventListener('abort', () => operation.fail(signal.reason));
    try {
      await context.with(trace.setSpan(carried, span), next);
    } catch (error) {
      if (error instanceof Deferred) span.setAttribute('ackord.message.deferred', true);
      else operation.fail(error);
      throw error;
    } finally {
      operation.end();
    }
  };
}
