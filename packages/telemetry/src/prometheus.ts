import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { checkInteger, checkOptions, UsageError } from '@ackord/core';
import type { MeterProvider } from '@opentelemetry/api';

/** Options of {@link servePrometheus}. */
export interface PrometheusOptions {
  /** Default 9464; 0 takes a free one. */
  readonly port?: number | undefined;
  /** Default 127.0.0.1. The endpoint asks for no password. */
  readonly host?: string | undefined;
}

/** A running `/metrics` endpoint. */
export interface PrometheusEndpoint extends AsyncDisposable {
  readonly url: string;
  /** What the endpoint serves: give it to `createTelemetry`, and use it for metrics of your own. */
  readonly meterProvider: MeterProvider;
  close(): Promise<void>;
}

/** Serves metrics with OpenTelemetry's Prometheus exporter, for an application that has no SDK set up of its own. */
export async function servePrometheus(options: PrometheusOptions = {}): Promise<PrometheusEndpoint> {
  checkOptions(options, ['port', 'host'], 'servePrometheus');
  const port = checkInteger(options.port ?? 9464, 'port', 0, 65_535);
  const [{ PrometheusExporter }, sdk] = await Promise.all([
    import('@opentelemetry/exporter-prometheus'),
    import('@opentelemetry/sdk-metrics'),
  ]).catch((cause) => {
    const packages = '@opentelemetry/exporter-prometheus @opentelemetry/sdk-metrics';
    throw new UsageError(`servePrometheus needs two more packages: npm install ${packages}`, { cause });
  });
  // The exporter's own server listens on every interface, and cannot tell which port it got.
  const exporter = new PrometheusExporter({ preventServerStart: true });
  const meterProvider = new sdk.MeterProvider({ readers: [exporter] });
  const server = createServer((request, response) => {
    if (request.url?.split('?')[0] === '/metrics') exporter.getMetricsRequestHandler(request, response);
    else response.writeHead(404).end();
  });
  await once(server.listen(port, options.host || '127.0.0.1').unref(), 'listening');
  const bound = server.address() as AddressInfo;
  let closed: Promise<void> | undefined;
  const close = () => {
    closed ??= once(server.close(), 'close').then(() => meterProvider.shutdown());
    server.closeAllConnections();
    return closed;
  };
  const host = bound.family === 'IPv6' ? `[${bound.address}]` : bound.address;
  return { url: `http://${host}:${bound.port}/metrics`, meterProvider, close, [Symbol.asyncDispose]: close };
}
