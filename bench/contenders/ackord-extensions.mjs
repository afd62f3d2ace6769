// Other ways for the same work to pass through Ackord. Each resolves to the parts of the contender that it changes.
import { importProduct } from '../harness/product.mjs';

export async function schema() {
  const { z } = await import('zod');
  const fields = { n: z.int(), to: z.email(), template: z.string(), urgent: z.boolean(), token: z.string() };
  return { schema: z.object(fields) };
}

/** Every span is recorded and every metric aggregated, but nothing is exported. */
export async function telemetry() {
  const { createTelemetry } = await importProduct('ackord/telemetry');
  const { context } = await importProduct('@opentelemetry/api');
  const { AsyncLocalStorageContextManager } = await import('@opentelemetry/context-async-hooks');
  const { W3CTraceContextPropagator } = await import('@opentelemetry/core');
  const { MeterProvider, MetricReader } = await import('@opentelemetry/sdk-metrics');
  const { BasicTracerProvider } = await import('@opentelemetry/sdk-trace-base');
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  const { hooks, observe } = createTelemetry({
    tracerProvider: new BasicTracerProvider(),
    meterProvider: new MeterProvider({ readers: [new (class extends MetricReader {})()] }),
    propagator: new W3CTraceContextPropagator(),
  });
  return { connectOptions: hooks, attach: observe };
}

/** The handler is a class with one injected service. It is made once, or anew for each message. */
export async function inversify({ perMessage }) {
  const { ackordModule, bindHandler } = await importProduct('ackord/inversify');
  const { Container } = await import('inversify');
  class Handler {
    constructor(service) {
      this.service = service;
    }
    handle({ body }) {
      return this.service(body);
    }
  }
  return {
    async consume({ client, name, Job, handler, concurrency }) {
      const container = new Container();
      container.bind('service').toConstantValue(handler);
      const binding = bindHandler(container, Handler, { queue: name, message: Job, inject: ['service'] });
      if (!perMessage) binding.inSingletonScope();
      await container.loadAsync(ackordModule(container, { client, config: { queues: { [name]: { concurrency } } } }));
      return { stop: () => container.unbindAllAsync() };
    },
  };
}
