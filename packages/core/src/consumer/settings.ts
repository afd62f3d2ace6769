import { type Duration, parseDuration } from '../duration.ts';
import { UsageError } from '../errors.ts';
import { checkQueueName } from '../names.ts';
import { checkFunctions, checkInteger, checkOptions } from '../options.ts';
import type { Middleware } from './handler.ts';
import { checkRateLimit, type RateLimit } from './rate-limit.ts';

/** How long to wait after a failed attempt: always the same, or by the attempt's number and its error. */
export type Backoff = Duration | ((attempt: number, error: unknown) => Duration);

/** While it answers false, its consumer claims nothing. It is asked before each claim, and 4 times a second when off. */
export type Activator = () => boolean | Promise<boolean>;

/** Options of `client.consume`. */
export interface ConsumeOptions {
  /** How many handlers run at once. Default 10. */
  readonly concurrency?: number | undefined;
  /** Default 20. */
  readonly maxAttempts?: number | undefined;
  /** Default 1 s, doubling with jitter, at most 1 h. */
  readonly backoff?: Backoff | undefined;
  /** How long one attempt may take. Default 15 min. */
  readonly timeout?: Duration | undefined;
  /** How long a dead consumer's messages stay held. A live one renews it. Default 30 s, at least 100 ms. */
  readonly lease?: Duration | undefined;
  /** Takes dead letters in place of `<queue>:dead`. */
  readonly errorQueue?: string | undefined;
  /** Outermost first, inside the client's own. */
  readonly middleware?: readonly Middleware[] | undefined;
  readonly activators?: readonly Activator[] | undefined;
  /** Shared by every process that consumes these queues. */
  readonly rateLimit?: RateLimit | undefined;
}

/** {@link ConsumeOptions}, checked and with their defaults. */
export interface ConsumerSettings {
  readonly queues: readonly string[];
  readonly concurrency: number;
  readonly maxAttempts: number;
  readonly backoff: (attempt: number, error: unknown) => Duration;
  readonly timeout: number;
  readonly lease: number;
  readonly errorQueue: string | undefined;
  readonly middleware: readonly Middleware[];
  readonly activators: readonly Activator[];
  readonly rateLimit: RateLimit | undefined;
}

/** The options that `consume` and `receive` share. */
export const DELIVERY_OPTIONS = ['maxAttempts', 'backoff', 'timeout', 'lease', 'errorQueue', 'activators'] as const;

const LONGEST_BACKOFF = 3_600_000;

export function defaultBackoff(attempt: number): number {
  const jitter = 0.85 + Math.random() * 0.3;
  return Math.min(Math.min(1000 * 2 ** (attempt - 1), LONGEST_BACKOFF) * jitter, LONGEST_BACKOFF);
}

export function consumerSettings(queue: string | readonly string[], options: ConsumeOptions): ConsumerSettings {
  checkOptions(options, [...DELIVERY_OPTIONS, 'concurrency', 'middleware', 'rateLimit'], 'consume');
  const queues = [queue].flat().map((name) => checkQueueName(name));
  if (queues.length === 0) throw new UsageError('A consumer needs at least one queue');
  if (new Set(queues).size < queues.length) throw new UsageError(`A queue is named twice in ${queues.join(', ')}`);
  const { concurrency = 10, maxAttempts = 20, backoff = defaultBackoff, timeout = '15m', lease = '30s' } = options;
  const { errorQueue } = options;
  if (errorQueue !== undefined && queues.includes(checkQueueName(errorQueue, 'errorQueue'))) {
    throw new UsageError(`errorQueue "${errorQueue}" is consumed here too, so its dead letters would run for ever`);
  }
  const fixedBackoff = typeof backoff === 'function' ? 0 : parseDuration(backoff, 'backoff');
  return {
    queues,
    concurrency: checkInteger(concurrency, 'concurrency', 1),
    maxAttempts: checkInteger(maxAttempts, 'maxAttempts', 1),
    backoff: typeof backoff === 'function' ? backoff : () => fixedBackoff,
    timeout: parseDuration(timeout, 'timeout', 1),
    lease: parseDuration(lease, 'lease', 100),
    errorQueue,
    middleware: checkFunctions(options.middleware, 'middleware'),
    activators: checkFunctions(options.activators, 'activators'),
    rateLimit: checkRateLimit(options.rateLimit),
  };
}
