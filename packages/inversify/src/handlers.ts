import {
  type BatchFunction,
  type BatchOptions,
  checkOptions,
  checkQueueName,
  type Definition,
  type HandlerFunction,
  type RateLimit,
  type TransactionalContext,
  UsageError,
} from '@ackord/core';
import type { BindInWhenOnFluentSyntax, MapToResolvedValueInjectOptions, Newable, ServiceIdentifier } from 'inversify';
import { type Binder, CLIENT } from './tokens.ts';

/** How many messages a batch handler takes, and how long it waits for them. */
export type BatchSize = Omit<BatchOptions, 'rateLimit'>;

/** Where a handler class works, and how. */
export interface HandlesOptions<Body, Batch extends BatchSize | undefined, IsTransactional extends boolean> {
  /** Of several queues, the leftmost with work goes first. */
  readonly queue: string | readonly string[];
  readonly rateLimit?: RateLimit<Body> | undefined;
  /** Makes it a batch handler, whose `handle` takes an array. */
  readonly batch?: Batch;
  /** Makes it a transactional handler, whose context has `transaction`. */
  readonly transactional?: IsTransactional;
}

/** Its `handle` is a property, since the compiler would let a method ask for more than the message has. */
export interface HandlerFor<Body, Batch extends BatchSize | undefined, IsTransactional extends boolean> {
  readonly handle: Batch extends BatchSize
    ? BatchFunction<Body>
    : IsTransactional extends true
      ? HandlerFunction<Body, TransactionalContext>
      : HandlerFunction<Body>;
}

// biome-ignore lint/suspicious/noExplicitAny: the input is both taken and returned, so only `any` matches every one
type DefinitionOf<Body> = Definition<any, Body>;

/** All that {@link bindHandler} needs to know of a class without decorators. */
export type HandlerBinding<
  Body,
  Batch extends BatchSize | undefined,
  IsTransactional extends boolean,
  Dependencies extends unknown[],
> = HandlesOptions<NoInfer<Body>, Batch, IsTransactional> & {
  /** Without it, the class takes every message of its queue. */
  readonly message?: DefinitionOf<Body> | undefined;
  /** The constructor's arguments, as for inversify's `toResolvedValue`. Without it, the class's decorators name them. */
  readonly inject?: MapToResolvedValueInjectOptions<NoInfer<Dependencies>> | undefined;
};

/** A bound handler class, as the module finds it. */
export interface Registration extends Role {
  readonly type: Newable;
}

interface Role extends Omit<HandlesOptions<unknown, BatchSize | undefined, boolean>, 'queue'> {
  readonly queues: readonly string[];
  readonly message: Definition | undefined;
}

export const HANDLERS: ServiceIdentifier<Registration> = Symbol.for('ackord.HANDLERS');

const ROLE_OPTIONS = ['queue', 'rateLimit', 'batch', 'transactional'];
const decorated = new WeakMap<object, Role>();

/** Marks a class as the handler of a message, for {@link bindHandler}. Its `handle` must fit, or it does not compile. */
export function handles<Body, Batch extends BatchSize | undefined = undefined, IsTransactional extends boolean = false>(
  message: DefinitionOf<Body>,
  options: HandlesOptions<NoInfer<Body>, Batch, IsTransactional>,
): (type: abstract new (...args: never[]) => NoInfer<HandlerFor<Body, Batch, IsTransactional>>) => void {
  checkOptions(options, ROLE_OPTIONS, 'handles');
  const role = roleOf({ ...options, message });
  return (type) => {
    if (decorated.has(type)) throw new UsageError(`${type.name} has @handles twice, but a class handles one type`);
    decorated.set(type, role);
  };
}

/**
 * Binds a handler class to itself, where the module will find it. As a singleton it is made once, at start-up;
 * otherwise once for each message, in that message's scope.
 */
export function bindHandler<
  Instance extends HandlerFor<Body, Batch, IsTransactional>,
  Dependencies extends unknown[],
  Body = unknown,
  Batch extends BatchSize | undefined = undefined,
  IsTransactional extends boolean = false,
>(
  binder: Binder,
  type: new (...args: Dependencies) => Instance,
  binding: HandlerBinding<Body, Batch, IsTransactional, Dependencies>,
): BindInWhenOnFluentSyntax<Instance>;
/** Binds a class that is marked with {@link handles}. */
export function bindHandler<Instance extends { readonly handle: (...args: never[]) => unknown }>(
  binder: Binder,
  type: Newable<Instance>,
): BindInWhenOnFluentSyntax<Instance>;
export function bindHandler(binder: Binder, type: Newable, binding?: AnyBinding): BindInWhenOnFluentSyntax<unknown> {
  if (typeof type !== 'function') throw new UsageError('bindHandler takes a container and then a class');
  if (binding !== undefined) checkOptions(binding, [...ROLE_OPTIONS, 'message', 'inject'], 'bindHandler');
  const role = binding ? roleOf(binding) : decorated.get(type);
  if (!role) throw new UsageError(`${type.name} needs @handles, or bindHandler needs its message and queue`);
  if (binder.isCurrentBound?.(CLIENT) ?? binder.isBound(CLIENT)) {
    throw new UsageError(`${type.name} would never run, as ackordModule has started. Load that after the handlers`);
  }
  const syntax = bindClass(binder, type, type, binding?.inject);
  binder.bind(HANDLERS).toConstantValue({ ...role, type });
  return syntax;
}

/** Binds `id` to a class, whose arguments are listed or else named by its decorators. */
export function bindClass(
  binder: Binder,
  id: ServiceIdentifier,
  type: Newable,
  inject: MapToResolvedValueInjectOptions<unknown[]> | undefined,
): BindInWhenOnFluentSyntax<unknown> {
  if (inject === undefined) return binder.bind(id).to(type);
  if (!Array.isArray(inject) || inject.length < type.length) {
    throw new UsageError(
      `The constructor of ${type.name} takes ${type.length} arguments, and inject must list them all`,
    );
  }
  return binder.bind(id).toResolvedValue((...args: unknown[]) => new type(...args), inject);
}

type AnyBinding = HandlerBinding<unknown, BatchSize | undefined, boolean, unknown[]>;

function roleOf(binding: AnyBinding): Role {
  const { queue, message, rateLimit, batch, transactional } = binding;
  if ('message' in binding && typeof message?.handler !== 'function') {
    throw new UsageError("A handler's message must be a definition, made by defineMessage");
  }
  if (batch !== undefined) checkOptions(batch, ['size', 'wait'], 'batch');
  if (batch && transactional) throw new UsageError('A handler is either batch or transactional, not both');
  if (!message && (batch || transactional || rateLimit)) {
    throw new UsageError('batch, transactional and rateLimit need a message definition');
  }
  const queues = [queue].flat().map((name) => checkQueueName(name, "A handler's queue"));
  return { queues, message, rateLimit, batch, transactional };
}
