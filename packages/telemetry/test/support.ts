import { connect, defineMessage } from '@ackord/core';
import { context } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { CompositePropagator, W3CBaggagePropagator, W3CTraceContextPropagator } from '@opentelemetry/core';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { onTestFinished } from 'vitest';
import { newNamespace } from '../../config/test/support.ts';
import { createTelemetry, servePrometheus } from '../src/index.ts';

export const Job = defineMessage('job');

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

/** A client with the real SDK, whose spans are kept and whose metrics are served on loopback. */
export async function instrumented(url, { options, observe, ...connectOptions } = {}) {
  const exporter = new InMemorySpanExporter();
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const endpoint = await servePrometheus({ port: 0 });
  const propagators = [new W3CTraceContextPropagator(), new W3CBaggagePropagator()];
  const propagator = new CompositePropagator({ propagators });
  const telemetry = createTelemetry({ tracerProvider, meterProvider: endpoint.meterProvider, propagator, ...options });
  const logged = [];
  const logger = { warn: (line) => logged.push(line), error: (line) => logged.push(line) };
  const client = await connect({ url, namespace: newNamespace(), logger, ...telemetry.hooks, ...connectOptions });
  const stop = telemetry.observe(client, observe);
  onTestFinished(() => Promise.all([client.close({ timeout: 0 }), endpoint.close()]));
  return {
    ...{ client, telemetry, endpoint, logged, stop },
    tracer: tracerProvider.getTracer('test'),
    spans: (name) => exporter.getFinishedSpans().filter((span) => span.name === name),
    scrape: () => scrape(endpoint.url),
  };
}

/** Scrapes once, and gives the sum of a metric's samples that have all these label values, if any has. */
async function scrape(url) {
  const lines = (await (await fetch(url)).text()).split('\n');
  return (name, ...values) => {
    const samples = lines.filter(
      (line) => line.startsWith(`${name}{`) && values.every((v) => line.includes(`="${v}"`)),
    );
    return samples.length === 0 ? undefined : samples.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  };
}
