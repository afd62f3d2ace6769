import { isPromiseLike } from '../async.ts';
import { NoHandlerError } from '../errors.ts';
import { decodeBody } from '../message/body.ts';
import type { Message } from '../message/message.ts';
import { bodyOrBytes, toMessage } from '../message/parcel.ts';
import { validate } from '../message/schema.ts';
import { checkType, lineageOf } from '../names.ts';
import { checkSynchronous } from '../options.ts';
import type { Attempt, Step, Workplace } from './attempt.ts';
import { Collector } from './batch.ts';
import type { Handler, Upgrade } from './handler.ts';
import { Limiter } from './limiter.ts';
import { through } from './middleware.ts';
import type { RateLimit } from './rate-limit.ts';
import { inTransaction } from './transactional.ts';
import { EXPIRED, Unfit, type Verdict } from './verdict.ts';

/** Takes the place of handlers, for a consumer that hands its messages to something else. */
export interface Sink {
  readonly step: Step;
}

/** All that happens to a message between its slot and its handler: screening, upgrade, routing, limits, middleware. */
export class Pipeline {
  readonly collectors: Collector[] = [];
  readonly #workplace: Workplace;
  readonly #limiters: Limiter[] = [];
  readonly #consumerLimiter: Limiter | undefined;
  readonly #routes = new Map<string | undefined, Step>();

  constructor(workplace: Workplace, handlers: readonly Handler[] | Sink) {
    this.#workplace = workplace;
    this.#consumerLimiter = this.#limiter(workplace.settings.rateLimit, undefined);
    if ('step' in handlers) this.#routes.set(undefined, this.#wrap(handlers.step));
    else for (const handler of handlers) this.#routes.set(handler.type, this.#compile(handler));
    if (!this.#routes.has(undefined)) this.#routes.set(undefined, this.#wrap(noHandler));
  }

  readonly run: Step = (attempt) => {
    const verdict = this.#screen(attempt) ?? this.#open(attempt);
    return verdict ? attempt.decide(verdict) : this.#route(attempt.message.type)(attempt);
  };

  close(): void {
    for (const limiter of this.#limiters) limiter.close();
  }

  /** Finds the messages that must not run at all. */
  #screen(attempt: Attempt): Verdict | undefined {
    const { parcel, hold } = attempt;
    const { dying } = parcel.envelope.details;
    if (dying) return { kind: 'bury', reason: dying.reason };
    if (hold.isPoison) return { kind: 'bury', reason: 'poison' };
    if (attempt.hasExpired(attempt.startedAt)) return EXPIRED;
    return parcel.problem ? { kind: 'bury', reason: 'unreadable', error: parcel.problem } : undefined;
  }

  #open(attempt: Attempt): Verdict | undefined {
    const { codec, upgrade } = this.#workplace.runtime;
    const { parcel } = attempt;
    const { encoding, failure } = parcel.envelope.details;
    let body: unknown;
    try {
      body = failure ? bodyOrBytes(parcel, codec) : decodeBody(parcel.body, encoding, codec);
    } catch (error) {
      return { kind: 'bury', reason: 'unreadable', error };
    }
    const message = toMessage(parcel, attempt.hold.holder.queue, body);
    try {
      attempt.message = upgrade ? upgraded(message, upgrade) : message;
      return undefined;
    } catch (error) {
      return { kind: 'bury', reason: 'invalid', error };
    }
  }

  #route(type: string | undefined): Step {
    const routes = this.#routes;
    const own = routes.get(type);
    if (own) return own;
    const ancestor = routes.size > 1 ? [...lineageOf(type ?? '')].find((name) => routes.has(name)) : undefined;
    return routes.get(ancestor) as Step;
  }

  #compile(handler: Handler): Step {
    const { schema, rateLimit } = handler;
    const wrapped = this.#wrap(this.#call(handler));
    // A message that its own handler's limit turns away should not use up the consumer's.
    const limiters = [this.#limiter(rateLimit, handler.type ?? ''), this.#consumerLimiter];
    const limited = limiters.reduceRight((next, limiter) => limiter?.before(next) ?? next, wrapped);
    if (!schema) return limited;
    const proceed = (attempt: Attempt, body: unknown) => {
      if (body !== attempt.message.body) attempt.message = { ...attempt.message, body };
      return limited(attempt);
    };
    return (attempt) => {
      let output: unknown;
      try {
        output = validate(schema, attempt.message.type, attempt.message.body);
      } catch (error) {
        unfit(error);
      }
      return isPromiseLike(output) ? output.then((body) => proceed(attempt, body), unfit) : proceed(attempt, output);
    };
  }

  #call(handler: Handler): Step {
    const { runtime, settings } = this.#workplace;
    if (handler.kind === 'batch') {
      const collector = new Collector(this.#workplace, handler);
      this.collectors.push(collector);
      return collector.join;
    }
    if (handler.kind === 'transactional') {
      for (const queue of settings.queues) runtime.storeFor(queue).require('transactions', 'A transactional handler');
      return inTransaction(handler.handle);
    }
    const { handle } = handler;
    return (attempt) => handle(attempt.message, attempt.context);
  }

  /** Puts the middleware around a handler, and the `started` event before both. */
  #wrap(handler: Step): Step {
    const { runtime, settings } = this.#workplace;
    const { events } = runtime;
    const chain = [...runtime.middleware, ...settings.middleware].reduceRight(through, handler);
    return (attempt) => {
      // It may have been interrupted while a schema or a limit kept it waiting.
      if (attempt.verdict) return undefined;
      if (events.listeners.started.length > 0) {
        const { message, hold } = attempt;
        events.emit('started', { message, lagMs: Math.max(0, hold.holder.store.now() - message.dueAt.getTime()) });
      }
      return chain(attempt);
    };
  }

  #limiter(rateLimit: RateLimit | undefined, type: string | undefined): Limiter | undefined {
    if (!rateLimit) return undefined;
    const limiter = new Limiter(this.#workplace, rateLimit, type);
    this.#limiters.push(limiter);
    return limiter;
  }
}

function upgraded(message: Message, upgrade: Upgrade): Message {
  const changes = checkSynchronous(
    upgrade({ type: message.type, body: message.body, headers: message.headers }),
    'upgrade',
  );
  if (!changes) return message;
  const { type = message.type, body = message.body, headers = message.headers } = changes;
  return { ...message, type: type === message.type ? type : checkType(type as string), body, headers };
}

function noHandler({ message }: Attempt): never {
  const subject = message.type === undefined ? 'untyped messages' : `the type "${message.type}"`;
  throw new NoHandlerError(`This consumer of "${message.queue}" has no handler for ${subject}`);
}

function unfit(error: unknown): never {
  throw new Unfit(error);
}
