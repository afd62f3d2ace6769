export type { ObserveOptions } from './gauges.ts';
export { type PrometheusEndpoint, type PrometheusOptions, servePrometheus } from './prometheus.ts';
export { createTelemetry, type Telemetry, type TelemetryOptions } from './telemetry.ts';
