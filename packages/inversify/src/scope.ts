import { ClosedError, type Context, type Message, UsageError } from '@ackord/core';
import type { Container, ResolvedValueMetadataInjectOptions, ServiceIdentifier } from 'inversify';
import { type Binder, CONTEXT, MESSAGE, MESSAGES, TRANSACTION } from './tokens.ts';

export const SCOPE: ServiceIdentifier<Scope> = Symbol.for('ackord.SCOPE');

/** One entry of a list of dependencies. */
export type Dependency = ServiceIdentifier | ResolvedValueMetadataInjectOptions<unknown[]>;

/** What scopes have in common. */
export interface Home {
  readonly container: Container;
  /** Takes a failure that cannot be thrown, because another already is. */
  report(error: unknown): void;
}

/** The scope that the resolution now starting is for. */
let entering: Scope | undefined;

/**
 * Binds a way to resolve `target` in a scope. The scope is its first dependency, and lives in inversify's cache for
 * that one request. So it reaches the declared dependencies, which are checked at start-up, and nothing else.
 */
export function bindEntry<Value>(binder: Binder, target: Dependency): ServiceIdentifier<Value> {
  const entry = Symbol('a message');
  binder
    .bind(entry)
    .toResolvedValue((_scope: Scope, value: unknown[]) => value, [SCOPE, target as ServiceIdentifier<unknown[]>])
    .inTransientScope();
  return entry;
}

/** Binds what every scope holds. */
export function bindScope({ bind }: Binder): void {
  bind(SCOPE).toDynamicValue(takeScope).inRequestScope();
  const expose = (id: ServiceIdentifier, read: (scope: Scope) => unknown) =>
    bind(id).toResolvedValue(read, [SCOPE]).inTransientScope();
  expose(MESSAGE, (scope) => scope.messages[0]);
  expose(MESSAGES, (scope) => scope.messages);
  expose(CONTEXT, (scope) => scope.context);
  expose(TRANSACTION, ({ context }) => 'transaction' in context && context.transaction);
}

function takeScope(): Scope {
  const scope = entering;
  entering = undefined;
  if (scope) return scope;
  throw new UsageError(
    "A message's scope is open only to the declared dependencies of a handler or middleware, and not to a call of " +
      'get(). Ask for what it holds with @inject or in the list of toResolvedValue, outside any singleton',
  );
}

/** What lives as long as one message, or one batch, is being handled. */
export class Scope {
  readonly home: Home;
  readonly messages: readonly Message[];
  readonly context: Context;
  /** The services of the middleware's scope, which the handler shares. */
  readonly #inherited: ReadonlyMap<object, Promise<unknown>> | undefined;
  readonly #services = new Map<object, Promise<unknown>>();
  readonly #disposers: (() => unknown)[] = [];
  #isDisposed = false;

  constructor(home: Home, messages: readonly Message[], context: Context, outer?: Scope) {
    this.home = home;
    this.messages = messages;
    this.context = context;
    this.#inherited = outer ? outer.#services : undefined;
  }

  resolve<Value>(entry: ServiceIdentifier<Value>, container = this.home.container): Promise<Value> {
    entering = this;
    try {
      return container.getAsync(entry);
    } finally {
      entering = undefined;
    }
  }

  /** The scope's one instance of a service. */
  share(key: object, create: () => Promise<unknown>): Promise<unknown> {
    if (this.#isDisposed) throw new ClosedError("The message's scope has been disposed");
    const known = this.#services.get(key) ?? this.#inherited?.get(key);
    if (known) return known;
    const service = create();
    // Inversify drops this promise if the dependency beside it throws.
    service.catch(() => {});
    this.#services.set(key, service);
    return service;
  }

  onDispose(dispose: () => unknown): void {
    this.#disposers.push(dispose);
  }

  /** Disposes of `value` with the scope, if it is disposable. */
  own(value: unknown): void {
    const disposable = value as Partial<AsyncDisposable & Disposable> | undefined;
    const dispose = disposable?.[Symbol.asyncDispose] ?? disposable?.[Symbol.dispose];
    if (dispose) this.onDispose(() => dispose.call(value));
  }

  /** Runs `work`, then disposes, newest first. The first failure is thrown, since its class decides the outcome. */
  async run(work: () => unknown): Promise<void> {
    const failures: unknown[] = [];
    const attempt = async (step: () => unknown) => {
      try {
        await step();
      } catch (error) {
        failures.push(error);
      }
    };
    await attempt(work);
    // One dependency may have failed while another was still being made.
    if (failures.length > 0) for (const service of this.#services.values()) await service.catch(() => {});
    this.#isDisposed = true;
    for (const dispose of this.#disposers.reverse()) await attempt(dispose);
    for (const error of failures.slice(1)) this.home.report(error);
    if (failures.length > 0) throw failures[0];
  }
}
