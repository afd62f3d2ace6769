import {
  type Client,
  checkChoice,
  checkOptions,
  checkQueueName,
  type Middleware,
  type SendMiddleware,
  UsageError,
} from '@ackord/core';
import {
  createNoopMeter,
  type MeterProvider,
  metrics,
  propagation,
  type TextMapPropagator,
  type TracerProvider,
  trace,
} from '@opentelemetry/api';
import { type ObserveOptions, observeState } from './gauges.ts';
import { processing, sending } from './middleware.ts';
import { countOutcomes } from './outcomes.ts';

/** Options of {@link createTelemetry}. Each provider is by default the global one, so set the SDK up first. */
export interface TelemetryOptions {
  readonly tracerProvider?: TracerProvider | undefined;
  readonly meterProvider?: MeterProvider | undefined;
  readonly propagator?: TextMapPropagator | undefined;
  /** Whether a handler's span is a child of its send's. If not, it starts a trace, and only links to it. Default true. */
  readonly continueTrace?: boolean | undefined;
}

/** OpenTelemetry for a client: connect with `hooks`, then `observe` it. */
export interface Telemetry {
  /** Options for `connect`. They give the spans, and the metrics of the messaging conventions. */
  readonly hooks: { readonly middleware: readonly Middleware[]; readonly sendMiddleware: readonly SendMiddleware[] };
  /** Measures outcomes, lag, depths and polls until the client closes, or the returned function is called. */
  observe(client: Client, options?: ObserveOptions): () => void;
}

const SCOPE = 'ackord';

/** Makes spans and metrics by OpenTelemetry's messaging conventions. */
export function createTelemetry(options: TelemetryOptions = {}): Telemetry {
  checkOptions(options, ['tracerProvider', 'meterProvider', 'propagator', 'continueTrace'], 'createTelemetry');
  const { tracerProvider = trace, meterProvider = metrics, propagator = propagation, continueTrace = true } = options;
  const meter = meterProvider.getMeter(SCOPE);
  const tools = { tracer: tracerProvider.getTracer(SCOPE), meter, propagator };
  const observed = new WeakSet<Client>();
  return {
    hooks: {
      middleware: [processing(tools, checkChoice(continueTrace, 'continueTrace', [true, false]))],
      sendMiddleware: [sending(tools)],
    },
    observe(client, observeOptions = {}) {
      checkOptions(observeOptions, ['queues'], 'observe');
      const queues = observeOptions.queues && [observeOptions.queues].flat().map((queue) => checkQueueName(queue));
      if (observed.has(client)) throw new UsageError('This client is observed already, and would be counted twice');
      observed.add(client);
      const stops =
        meter === createNoopMeter() ? [] : [countOutcomes(client, meter), observeState(client, meter, { queues })];
      return () => {
        observed.delete(client);
        for (const stop of stops) stop();
      };
    },
  };
}
