import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Transaction } from '../adapter/capabilities.ts';
import type { Duration, When } from '../duration.ts';
import { UsageError } from '../errors.ts';
import { show } from '../options.ts';
import type { Headers } from './message.ts';

/** How one message is sent. Give `delay` or `at` to run it later. */
export type SendOptions = When & {
  /** If it has not started this long after it was sent, it becomes a dead letter. */
  readonly ttl?: Duration | undefined;
  readonly headers?: Headers | undefined;
  /** From -100 to 100; higher goes first. Default 0. */
  readonly priority?: number | undefined;
  /** Messages of one group run one at a time, in order. */
  readonly group?: string | undefined;
  readonly unique?: Unique | undefined;
  /** The message exists only if this transaction commits. */
  readonly transaction?: Transaction | undefined;
  /** Beats the consumer's. */
  readonly maxAttempts?: number | undefined;
  /** Beats the consumer's. */
  readonly timeout?: Duration | undefined;
};

/** Keeps at most one message of a key waiting in a queue. */
export interface Unique {
  /** By default, a fingerprint of type and body. */
  readonly key?: string | undefined;
  /** `replace` gives the waiting message this body and time. `keep` stores nothing if one is waiting or running. */
  readonly onDuplicate: 'replace' | 'keep';
}

/** A send that the store confirmed. */
export interface SendResult {
  /** The id of the message that will be delivered. */
  readonly id: string;
  /** Always `stored`, unless the message is unique. */
  readonly status: 'stored' | 'replaced' | 'existing';
}

/** What became of one message among several. */
export type ItemResult =
  | (SendResult & { readonly error?: undefined })
  | { readonly error: Error; readonly id?: undefined; readonly status?: undefined };

/** A message ready to send: what a definition or {@link untyped} returns. */
export interface Outgoing<Body = unknown> {
  /** Tells it from a bare body, also across two installed copies of this package. */
  readonly '~ackord': 'outgoing';
  readonly type: string | undefined;
  readonly body: Body;
  readonly options: SendOptions | undefined;
  readonly schema: StandardSchemaV1 | undefined;
}

export function outgoing<Body>(
  type: string | undefined,
  body: Body,
  options: SendOptions | undefined,
  schema?: StandardSchemaV1,
): Outgoing<Body> {
  return { '~ackord': 'outgoing', type, body, options, schema };
}

/** A message with no type: any JSON, or a `Uint8Array`. */
export function untyped<Body>(body: Body, options?: SendOptions): Outgoing<Body> {
  return outgoing(undefined, body, options);
}

export function checkOutgoing(message: Outgoing): void {
  if (message?.['~ackord'] === 'outgoing') return;
  throw new UsageError(`Expected a message, made by a definition or by untyped(body), not the bare ${show(message)}`);
}
