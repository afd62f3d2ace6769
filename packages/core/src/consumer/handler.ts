import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Transaction } from '../adapter/capabilities.ts';
import { type Duration, parseDuration } from '../duration.ts';
import { UsageError } from '../errors.ts';
import type { Headers, Message } from '../message/message.ts';
import type { Outgoing, SendOptions, SendResult } from '../message/outgoing.ts';
import { checkFunction, checkInteger, checkOptions, show } from '../options.ts';
import { checkRateLimit, type RateLimit } from './rate-limit.ts';

/** What a handler can do besides returning and throwing. Its members may be destructured. */
export interface Context {
  /** Aborts when the attempt times out, its lease is lost, or a stopping consumer runs out of time. */
  readonly signal: AbortSignal;
  /**
   * Runs the message again later, with no attempt spent. It throws, and decides the outcome even if that is caught.
   * `throttle` also holds back every other message with the same rate-limit key until then.
   */
  defer(when: Duration | Date, options?: { readonly throttle?: boolean | undefined }): never;
  /** Adds to the time that this attempt has left. */
  extendTimeout(duration: Duration): void;
  /** Sends a message that is stored before this one is acknowledged, awaited or not. If it fails, so does the attempt. */
  send(queue: string, message: Outgoing, options?: SendOptions): Promise<SendResult>;
}

/** The context of a transactional handler. Its `send` joins the transaction. */
export interface TransactionalContext extends Context {
  /** Commits together with the acknowledgement. Do not commit or roll it back yourself. */
  readonly transaction: Transaction;
}

/** The context of a batch handler, whose members act on all of the batch's messages. */
export interface BatchContext extends Context {
  /** Fails one message as if a handler of its own had thrown `error`. The rest are not affected. */
  fail(message: Message, error: unknown): void;
}

/** Returning acknowledges the message. Throwing retries it. */
export type HandlerFunction<Body = unknown, With = Context> = (message: Message<Body>, context: With) => unknown;

/** Returning acknowledges every message that was not failed. Throwing retries them all. */
export type BatchFunction<Body = unknown> = (messages: readonly Message<Body>[], context: BatchContext) => unknown;

/** Wraps the handling of each message. One that returns without calling `next` acknowledges it unhandled. */
export type Middleware = (message: Message, context: Context, next: () => Promise<void>) => unknown;

/** The parts of a stored message that an upgrade may change. */
export interface Upgradable {
  readonly type: string | undefined;
  readonly body: unknown;
  readonly headers: Headers;
}

/** Brings an old message up to date before it is routed and validated. Returns what changes, if anything does. */
export type Upgrade = (message: Upgradable) => Partial<Upgradable> | undefined;

/** Options of one handler. */
export interface HandlerOptions<Body = unknown> {
  readonly rateLimit?: RateLimit<Body> | undefined;
}

/** Options of a batch handler. */
export interface BatchOptions<Body = unknown> extends HandlerOptions<Body> {
  /** The most messages in one call, up to 10,000. */
  readonly size: number;
  /** How long the first message may wait for the batch to fill. Default 100 ms. */
  readonly wait?: Duration | undefined;
}

interface Subject {
  /** Absent if it takes every message. */
  readonly type: string | undefined;
  readonly schema: StandardSchemaV1 | undefined;
}

/** A function bound to a type of message. A definition makes one, and `client.consume` takes them. */
export type Handler = Subject & { readonly '~ackord': 'handler'; readonly rateLimit: RateLimit | undefined } & (
    | { readonly kind: 'plain'; readonly handle: HandlerFunction }
    | { readonly kind: 'transactional'; readonly handle: HandlerFunction<unknown, TransactionalContext> }
    | { readonly kind: 'batch'; readonly handle: BatchFunction; readonly size: number; readonly wait: number }
  );

/** Handlers by type, or one function for every message. */
export type Handlers = Handler | readonly Handler[] | HandlerFunction;

const LARGEST_BATCH = 10_000;

export function singleHandler(
  kind: 'plain' | 'transactional',
  subject: Subject,
  handle: HandlerFunction<unknown, TransactionalContext>,
  options: HandlerOptions = {},
): Handler {
  checkOptions(options, ['rateLimit'], 'a handler');
  checkFunction(handle, 'A handler');
  return { '~ackord': 'handler', ...subject, kind, handle, rateLimit: checkRateLimit(options.rateLimit) } as Handler;
}

export function batchHandler(subject: Subject, handle: BatchFunction, options: BatchOptions): Handler {
  checkOptions(options, ['size', 'wait', 'rateLimit'], 'a batch handler');
  return {
    '~ackord': 'handler',
    ...subject,
    kind: 'batch',
    handle: checkFunction(handle, 'A batch handler'),
    size: checkInteger(options.size, 'size', 1, LARGEST_BATCH),
    wait: parseDuration(options.wait ?? 100, 'wait'),
    rateLimit: checkRateLimit(options.rateLimit),
  };
}

/** What `consume` was given, as a list with one handler for each type. */
export function listHandlers(handlers: Handlers): readonly Handler[] {
  if (typeof handlers === 'function' && !('batchHandler' in handlers)) {
    return [singleHandler('plain', { type: undefined, schema: undefined }, handlers)];
  }
  const list = [handlers].flat() as Handler[];
  if (list.length === 0) throw new UsageError('A consumer needs at least one handler');
  const types = new Set<string | undefined>();
  for (const handler of list) {
    if (handler?.['~ackord'] !== 'handler') {
      throw new UsageError(`Expected one function, or handlers made by Definition.handler(fn), not ${show(handler)}`);
    }
    if (types.has(handler.type)) throw new UsageError(`There are two handlers for the type "${handler.type}"`);
    types.add(handler.type);
  }
  return list;
}
