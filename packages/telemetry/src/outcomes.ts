import type { Client, ClientEvents } from '@ackord/core';
import type { Meter } from '@opentelemetry/api';
import { BUCKETS, ERROR_TYPE, errorTypeOf, ofQueue } from './conventions.ts';

/** Counts what the store confirmed, and returns the function that stops counting. */
export function countOutcomes(client: Client, meter: Meter): () => void {
  const counter = (name: string, description: string, unit = '{message}') =>
    meter.createCounter(`ackord.${name}`, { description, unit });
  const acked = counter('messages.acked', 'Messages acknowledged');
  const retried = counter('messages.retried', 'Failed attempts that will run again');
  const deferred = counter('messages.deferred', 'Messages put off by a handler or a rate limit');
  const dead = counter('messages.dead', 'Messages that became dead letters');
  const duplicate = counter('messages.duplicate', 'Unique sends that met a message of the same key');
  const lost = counter('leases.lost', 'Messages whose lease was lost while they were handled');
  const overrun = counter('handlers.overrun', 'Handlers that ran on after their timeout');
  const errors = counter('client.errors', 'Failures outside any call, such as a dropped connection', '{error}');
  const lag = meter.createHistogram('ackord.message.lag', {
    description: 'Time from falling due to starting',
    unit: 's',
    advice: { explicitBucketBoundaries: BUCKETS },
  });

  // Passive, so that a failure which is only counted is still logged.
  const on = <Event extends keyof ClientEvents>(event: Event, listener: (payload: ClientEvents[Event]) => void) =>
    client.on(event, listener, { passive: true });
  const stops = [
    on('sent', ({ queue, status }) => {
      if (status !== 'stored') duplicate.add(1, { ...ofQueue(queue), 'ackord.send.status': status });
    }),
    on('started', ({ message, lagMs }) => lag.record(lagMs / 1000, ofQueue(message.queue))),
    on('acked', ({ message }) => acked.add(1, ofQueue(message.queue))),
    on('retried', ({ message, error }) =>
      retried.add(1, { ...ofQueue(message.queue), [ERROR_TYPE]: errorTypeOf(error) }),
    ),
    on('deferred', ({ message }) => deferred.add(1, ofQueue(message.queue))),
    on('dead', ({ message, failure }) =>
      dead.add(1, { ...ofQueue(message.queue), 'ackord.failure.reason': failure.reason }),
    ),
    on('leaseLost', ({ message }) => lost.add(1, ofQueue(message.queue))),
    on('overrun', ({ message }) => overrun.add(1, ofQueue(message.queue))),
    on('error', (error) => errors.add(1, { [ERROR_TYPE]: errorTypeOf(error) })),
  ];
  return () => {
    for (const stop of stops) stop();
  };
}
