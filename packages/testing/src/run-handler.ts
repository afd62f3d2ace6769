import { memory } from '@ackord/adapter-memory';
import {
  type ConnectOptions,
  type ConsumeOptions,
  checkOptions,
  connect,
  type Failure,
  type Handler,
  type Handlers,
  type Message,
  type Outgoing,
} from '@ackord/core';

/** Options of {@link runHandler}: those of a client and a consumer that bear on a single delivery. */
export type RunOptions = Pick<ConnectOptions, 'codec' | 'upgrade'> &
  Pick<ConsumeOptions, 'middleware' | 'maxAttempts' | 'backoff' | 'timeout' | 'rateLimit'>;

/** What came of one delivery. */
export interface HandlerRun {
  readonly outcome: 'acked' | 'retried' | 'deferred' | 'dead';
  /** If it was retried: what the handler threw. */
  readonly error?: unknown;
  /** If it was retried or deferred: how long until the next delivery. */
  readonly delayMs?: number;
  /** If it died: why. */
  readonly failure?: Failure;
  /** What the handler sent through its context, in order, each with its `queue`. */
  readonly sent: readonly Message[];
}

const QUEUE = 'test';
const OUTCOMES = ['acked', 'retried', 'deferred', 'dead'] as const;

/** Delivers one message to a handler, once and at once, as a consumer would: encoded, validated and routed. */
export async function runHandler(handlers: Handlers, message: Outgoing, options: RunOptions = {}): Promise<HandlerRun> {
  const valid = ['codec', 'upgrade', 'middleware', 'maxAttempts', 'backoff', 'timeout', 'rateLimit'];
  checkOptions(options, valid, 'runHandler');
  const { codec, upgrade, ...consumeOptions } = options;
  const client = await connect({ adapter: memory(), codec, upgrade });
  try {
    await client.producer(QUEUE).send(message, { delay: 0 });
    const sent = new Map<string, string>();
    client.on('sent', ({ id, queue }) => sent.set(id, queue));
    const ended = new Promise<Omit<HandlerRun, 'sent'>>((resolve) => {
      for (const outcome of OUTCOMES) client.on(outcome, ({ message: _, ...facts }) => resolve({ outcome, ...facts }));
    });
    let isClaimed = false;
    client.on('polled', () => {
      isClaimed = true;
    });
    await client.consume(QUEUE, withoutWaiting(handlers), { ...consumeOptions, activators: [() => !isClaimed] });
    const result = await ended;
    const found = await Promise.all([...sent].map(([id, queue]) => client.queue(queue).get(id)));
    return { ...result, sent: found.filter((each) => each !== undefined) };
  } finally {
    await client.close();
  }
}

/** No other message will come to fill a batch. */
function withoutWaiting(handlers: Handlers): Handlers {
  if (typeof handlers === 'function') return handlers;
  return ([handlers].flat() as Handler[]).map((each) => (each?.kind === 'batch' ? { ...each, wait: 0 } : each));
}
