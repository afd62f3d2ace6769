import { UsageError } from '@ackord/core';
import type {
  Container,
  GetAllOptions,
  PlanBindingInspection,
  PlanServiceInspection,
  ServiceIdentifier,
} from 'inversify';
import { RECIPES } from './per-message.ts';
import { SCOPE } from './scope.ts';
import { nameOf } from './tokens.ts';

/** For each thing that a service takes from a message's scope, the services on the way to it, itself first. */
export type Needs = ReadonlyMap<ServiceIdentifier, readonly ServiceIdentifier[]>;

const showChain = (chain: readonly ServiceIdentifier[]): string => chain.map(nameOf).join(' → ');

/** Throws if `need` is among the needs. */
export function refuse(needs: Needs, need: ServiceIdentifier, reason: string): void {
  const chain = needs.get(need);
  if (chain) throw new UsageError(`${showChain(chain)} cannot be injected: ${reason}`);
}

export const isSingleton = (binding: PlanBindingInspection): boolean =>
  'scope' in binding && binding.scope === 'Singleton';

export function bindingsOf(service: PlanServiceInspection): readonly PlanBindingInspection[] {
  if (service.isMultiple) return service.bindings;
  return service.binding ? [service.binding] : [];
}

function dependenciesOf(binding: PlanBindingInspection): readonly PlanServiceInspection[] {
  if (binding.type === 'ResolvedValue') return binding.arguments;
  if (binding.type === 'ServiceRedirection') return [binding.redirection];
  if (binding.type !== 'Instance') return [];
  return [...binding.constructorArguments, ...binding.properties.values()].filter((each) => each !== undefined);
}

/** Reads inversify's plans at start-up, so that no mistake in them waits for a message. */
export class Survey {
  /** The singletons that handlers, middleware and activators stand on. */
  readonly singletons = new Set<ServiceIdentifier>();
  readonly #container: Container;
  readonly #sources: ReadonlyMap<ServiceIdentifier, ServiceIdentifier>;
  readonly #needs = new Map<PlanServiceInspection, Needs>();
  /** Singletons and dynamic values that no plan has had made yet. */
  readonly #untried: PlanServiceInspection[] = [];

  constructor(container: Container) {
    this.#container = container;
    const recipes = container.getAll(RECIPES, { chained: true, optional: true });
    this.#sources = new Map(recipes.map(({ id, source }) => [id, source]));
  }

  /** Throws if a binding is missing or a singleton would keep part of a scope. Makes the singletons. */
  async check(service: PlanServiceInspection): Promise<Needs> {
    const needs = this.#needsOf(service, []);
    for (const each of this.#untried.splice(0)) await this.#tryOut(each);
    return needs;
  }

  /** `making` are the per-message services on the way here, among which inversify cannot see a cycle. */
  #needsOf(service: PlanServiceInspection, making: readonly ServiceIdentifier[]): Needs {
    const known = this.#needs.get(service);
    if (known) return known;
    const bindings = bindingsOf(service);
    const needs = new Map(bindings.flatMap((binding) => [...this.#needsOfBinding(binding, making)]));
    const isTried = bindings.some((binding) => isSingleton(binding) || binding.type === 'DynamicValue');
    if (isTried && needs.size === 0) this.#untried.push(service);
    this.#needs.set(service, needs);
    return needs;
  }

  #needsOfBinding(binding: PlanBindingInspection, making: readonly ServiceIdentifier[]): Needs {
    const id = binding.serviceIdentifier;
    const dependencies = dependenciesOf(binding);
    if (dependencies[0]?.serviceIdentifier === SCOPE) return this.#needsOfScoped(id, making);
    const needs = this.#through(binding.type === 'Instance' ? binding.implementationType : id, dependencies, making);
    if (!isSingleton(binding)) return needs;
    const [chain] = needs.values();
    if (chain) {
      throw new UsageError(
        `${showChain(chain.slice(0, 1))} is a singleton, and would keep what belongs to the first message: ` +
          `${showChain(chain)}. Make it transient, or bind it with bindPerMessage`,
      );
    }
    this.singletons.add(id);
    return needs;
  }

  #needsOfScoped(id: ServiceIdentifier, making: readonly ServiceIdentifier[]): Needs {
    if (making.includes(id)) throw new UsageError(`Circular dependency: ${showChain([...making, id])}`);
    const source = this.#sources.get(id);
    const bindings = source ? bindingsOf(this.#container.inspectCurrentPlan(source).root) : [];
    return new Map([[id, [id]], ...this.#through(id, bindings.flatMap(dependenciesOf), [...making, id])]);
  }

  #through(
    id: ServiceIdentifier,
    dependencies: readonly PlanServiceInspection[],
    making: readonly ServiceIdentifier[],
  ) {
    const needs = dependencies.flatMap((dependency) => [...this.#needsOf(dependency, making)]);
    return new Map(needs.map(([need, chain]) => [need, [id, ...chain]]));
  }

  /** What a dynamic value asks for is in no plan, so the only way to know is to make one. */
  async #tryOut(service: PlanServiceInspection): Promise<void> {
    const container = this.#container;
    const { serviceIdentifier: id, name, isMultiple } = service;
    const [tag] = [...service.tags].map(([key, value]) => ({ key, value }));
    const options: GetAllOptions = { name, tag, optional: true, chained: isMultiple && service.chained };
    // A binding that holds only below a certain ancestor cannot be asked for by itself, and is made when first used.
    const alone = container.inspectCurrentPlan(id, { ...options, isMultiple: true }).root;
    const ids = (each: PlanServiceInspection) => String(bindingsOf(each).map((binding) => binding.id));
    if (ids(alone) === ids(service)) await container.getAllAsync(id, options);
  }
}
