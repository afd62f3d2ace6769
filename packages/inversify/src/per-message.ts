import { checkOptions, UsageError } from '@ackord/core';
import { Container, type MapToResolvedValueInjectOptions, type Newable, type ServiceIdentifier } from 'inversify';
import { bindClass } from './handlers.ts';
import { bindEntry, SCOPE, type Scope } from './scope.ts';
import { type Binder, nameOf } from './tokens.ts';

/** How to make a service that is no class, such as a connection from a pool. */
export interface PerMessageFactory<Service, Dependencies extends unknown[]> {
  readonly create: (...args: Dependencies) => Service | Promise<Service>;
  /** The arguments of `create`, as for inversify's `toResolvedValue`. */
  readonly inject?: MapToResolvedValueInjectOptions<NoInfer<Dependencies>> | undefined;
  /** By default, the service's own `Symbol.asyncDispose` or `Symbol.dispose`. */
  readonly dispose?: ((service: Service) => unknown) | undefined;
}

/** A per-message service. `id` gives the scope's instance, and `source` makes a new one. */
export interface Recipe {
  readonly id: ServiceIdentifier;
  readonly source: ServiceIdentifier;
}

export const RECIPES: ServiceIdentifier<Recipe> = Symbol.for('ackord.RECIPES');

type Inject = MapToResolvedValueInjectOptions<unknown[]>;

/**
 * Binds a class with one instance for each message, disposed after the handler by `Symbol.asyncDispose`,
 * `Symbol.dispose` or `@preDestroy`. Without `inject`, its decorators name its arguments.
 */
export function bindPerMessage<Dependencies extends unknown[]>(
  binder: Binder,
  type: new (...args: Dependencies) => unknown,
  inject?: MapToResolvedValueInjectOptions<NoInfer<Dependencies>>,
): void;
/** Binds a service that a function makes for each message. */
export function bindPerMessage<Service, Dependencies extends unknown[]>(
  binder: Binder,
  id: ServiceIdentifier<NoInfer<Service>>,
  factory: PerMessageFactory<Service, Dependencies>,
): void;
export function bindPerMessage(
  binder: Binder,
  id: ServiceIdentifier,
  how?: Inject | PerMessageFactory<unknown, unknown[]>,
): void {
  const recipe = { id, source: Symbol(nameOf(id)) };
  const factory = Array.isArray(how) ? undefined : how;
  if (factory) checkOptions(factory, ['create', 'inject', 'dispose'], 'bindPerMessage');
  if (typeof (factory ? factory.create : id) !== 'function') {
    throw new UsageError(`bindPerMessage needs a class, or { create } to make ${nameOf(id)}`);
  }
  const source = factory
    ? binder.bind(recipe.source).toResolvedValue(factory.create, factory.inject ?? [])
    : bindClass(binder, recipe.source, id as Newable, how as Inject | undefined);
  source.inTransientScope();
  const entry = bindEntry(binder, recipe.source);

  const create = async (scope: Scope) => {
    // Inversify calls @preDestroy only on a singleton, so a decorated class is one, in a child container.
    const child = how ? undefined : new Container({ parent: scope.home.container });
    child
      ?.bind(recipe.source)
      .to(id as Newable)
      .inSingletonScope();
    const service = await scope.resolve(entry, child);
    if (child) scope.onDispose(() => child.unbindAllAsync());
    if (factory?.dispose) scope.onDispose(() => factory.dispose?.(service));
    else scope.own(service);
    return service;
  };
  binder
    .bind(id)
    .toResolvedValue((scope: Scope) => scope.share(recipe, () => create(scope)), [SCOPE])
    .inTransientScope();
  binder.bind(RECIPES).toConstantValue(recipe);
}
