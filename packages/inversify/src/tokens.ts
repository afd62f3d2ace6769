import type { Config } from '@ackord/config';
import type { Activator, Client, Context, Message, Middleware, Producer, Transaction } from '@ackord/core';
import type { Bind, IsBound, ServiceIdentifier } from 'inversify';

/** A container, or what a container module's function is given. */
export interface Binder {
  readonly bind: Bind;
  readonly isBound: IsBound;
  readonly isCurrentBound?: IsBound;
}

/** Middleware as a class. */
export interface MiddlewareService {
  readonly handle: Middleware;
}

/** An activator as a class. */
export interface ActivatorService {
  readonly isActive: Activator;
}

/** The client. */
export const CLIENT: ServiceIdentifier<Client> = Symbol.for('ackord.CLIENT');
/** The loaded configuration. */
export const CONFIG: ServiceIdentifier<Config> = Symbol.for('ackord.CONFIG');
/** A producer, named by its queue: `@inject(PRODUCER) @named('emails')`, or {@link producerOf}. */
export const PRODUCER: ServiceIdentifier<Producer> = Symbol.for('ackord.PRODUCER');

/** Bind middleware to this, outermost first. `.whenNamed(queue)` keeps it to one queue. */
export const MIDDLEWARE: ServiceIdentifier<Middleware | MiddlewareService> = Symbol.for('ackord.MIDDLEWARE');
/** Bind activators to this. `.whenNamed(queue)` keeps one to that queue's consumer. */
export const ACTIVATOR: ServiceIdentifier<Activator | ActivatorService> = Symbol.for('ackord.ACTIVATOR');

/** The message that is being handled. A batch handler has {@link MESSAGES} instead. */
export const MESSAGE: ServiceIdentifier<Message> = Symbol.for('ackord.MESSAGE');
/** The messages of the batch, or the one message. */
export const MESSAGES: ServiceIdentifier<readonly Message[]> = Symbol.for('ackord.MESSAGES');
/** The handler's context. */
export const CONTEXT: ServiceIdentifier<Context> = Symbol.for('ackord.CONTEXT');
/** The transaction of a transactional handler. */
export const TRANSACTION: ServiceIdentifier<Transaction> = Symbol.for('ackord.TRANSACTION');

/** A queue's producer, as an entry of a list of dependencies. */
export function producerOf(queue: string): { serviceIdentifier: ServiceIdentifier<Producer>; name: string } {
  return { serviceIdentifier: PRODUCER, name: queue };
}

/** What an error calls a service. */
export function nameOf(id: ServiceIdentifier): string {
  if (typeof id === 'symbol') return id.description?.replace(/^ackord\./, '') ?? 'a symbol';
  return typeof id === 'function' ? id.name : id;
}
