import { AckordError } from '@ackord/core';
import type { Attributes } from '@opentelemetry/api';

// The messaging conventions are not stable yet, and their package advises copying the names.
export const MESSAGE_ID = 'messaging.message.id';
export const ERROR_TYPE = 'error.type';
export const MESSAGE_TYPE = 'ackord.message.type';

/** In seconds: the conventions' own, after two for sub-millisecond work and before those for long jobs and waits. */
export const BUCKETS = [
  0.0005, 0.001, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 30, 60, 300, 900, 3600,
];

export function ofQueue(queue: string): Attributes {
  return { 'messaging.system': 'ackord', 'messaging.destination.name': queue };
}

export function ofOperation(operation: 'send' | 'process', queue: string): Attributes {
  return {
    'messaging.system': 'ackord',
    'messaging.destination.name': queue,
    'messaging.operation.name': operation,
    'messaging.operation.type': operation,
  };
}

/** A name from a small set, never the error's text, which would make a series for each message. */
export function errorTypeOf(error: unknown): string {
  if (!(error instanceof Error)) return '_OTHER';
  const isNamed = error instanceof AckordError || error.name !== 'Error';
  return (isNamed ? error.name : error.constructor.name) || '_OTHER';
}
