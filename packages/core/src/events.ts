import { isPromiseLike } from './async.ts';
import { describeError } from './errors.ts';
import { Log, type Logger } from './log.ts';
import type { Failure, Message } from './message/message.ts';
import type { SendResult } from './message/outgoing.ts';
import { checkChoice, checkFunction, checkOptions } from './options.ts';

/** What each event of a client carries. An outcome's event fires once the store has it. */
export interface ClientEvents {
  /** The store confirmed a send. */
  sent: SendResult & { readonly queue: string; readonly type: string | undefined };
  /** A consumer asked the store for work, and got `count` messages. */
  polled: { readonly queue: string; readonly count: number };
  /** A message is about to be handled, `lagMs` after it fell due. */
  started: { readonly message: Message; readonly lagMs: number };
  acked: { readonly message: Message };
  /** An attempt failed, and the next is due in `delayMs`. */
  retried: { readonly message: Message; readonly error: unknown; readonly delayMs: number };
  /** A handler or a rate limit put the message off. */
  deferred: { readonly message: Message; readonly delayMs: number };
  dead: { readonly message: Message; readonly failure: Failure };
  /** The message may now be with another consumer, so this one's result does not count. */
  leaseLost: { readonly message: Message };
  /** A handler that timed out is still running, and keeps its concurrency slot. */
  overrun: { readonly message: Message };
  /** A failure that no call of yours could reject with, such as a dropped connection. */
  error: Error;
}

/** Options of `client.on`. */
export interface ListenOptions {
  /** For a listener that only counts, so that a failure is still logged unless another hears it. */
  readonly passive?: boolean | undefined;
}

type Listener<Event extends keyof ClientEvents> = (payload: ClientEvents[Event]) => unknown;

const name = ({ type, id, queue }: Message) => `${type ?? 'message'} ${id} in "${queue}"`;

/** How each failure is logged when nobody listens for it. */
const UNHEARD: { [Event in keyof ClientEvents]?: [keyof Logger, (payload: ClientEvents[Event]) => string] } = {
  retried: [
    'warn',
    ({ message, error, delayMs }) =>
      `${name(message)} failed attempt ${message.attempt}, and runs again in ${delayMs} ms: ${describeError(error)}`,
  ],
  dead: [
    'error',
    ({ message, failure }) => `${name(message)} is dead (${failure.reason}): ${failure.error?.message ?? 'no error'}`,
  ],
  leaseLost: ['warn', ({ message }) => `the lease on ${name(message)} was lost, so it may run again elsewhere`],
  overrun: ['warn', ({ message }) => `the handler of ${name(message)} timed out, yet still runs and holds its slot`],
  error: ['error', describeError],
};

/** A client's listeners. One that throws harms nothing else. */
export class Events {
  readonly log: Log;
  /** Open to the per-message path, which builds no payload for an event that has no listener. */
  readonly listeners: { [Event in keyof ClientEvents]: Listener<Event>[] } = {
    sent: [],
    polled: [],
    started: [],
    acked: [],
    retried: [],
    deferred: [],
    dead: [],
    leaseLost: [],
    overrun: [],
    error: [],
  };

  readonly #passive = new WeakSet<object>();

  constructor(logger: Logger) {
    this.log = new Log(logger);
  }

  on<Event extends keyof ClientEvents>(event: Event, listener: Listener<Event>, options: ListenOptions): () => void {
    checkChoice<string>(event, 'The event', Object.keys(this.listeners));
    checkFunction(listener, 'The listener');
    checkOptions(options, ['passive'], 'on');
    const own: Listener<Event> = (payload) => listener(payload);
    if (options.passive) this.#passive.add(own);
    // Lists are replaced, never changed, so that a listener may unsubscribe while it is being called.
    const listeners = this.listeners as Record<Event, Listener<Event>[]>;
    listeners[event] = [...listeners[event], own];
    return () => {
      listeners[event] = listeners[event].filter((other) => other !== own);
    };
  }

  emit<Event extends keyof ClientEvents>(event: Event, payload: ClientEvents[Event]): void {
    const listeners: Listener<Event>[] = this.listeners[event];
    const unheard = UNHEARD[event];
    if (unheard && listeners.every((listener) => this.#passive.has(listener))) {
      this.log.write(unheard[0], () => unheard[1](payload));
    }
    for (const listener of listeners) {
      try {
        const result = listener(payload);
        if (isPromiseLike(result)) result.then(undefined, (error) => this.#listenerFailed(event, error));
      } catch (error) {
        this.#listenerFailed(event, error);
      }
    }
  }

  readonly report = (error: unknown): void => {
    this.emit('error', error instanceof Error ? error : new Error(describeError(error), { cause: error }));
  };

  #listenerFailed(event: keyof ClientEvents, error: unknown): void {
    if (event === 'error') this.log.write('error', () => `an error listener threw: ${describeError(error)}`);
    else this.report(error);
  }
}
