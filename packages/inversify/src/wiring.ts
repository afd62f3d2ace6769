import { consumeOptions } from '@ackord/config';
import {
  type Activator,
  type ConsumeOptions,
  type Context,
  describeError,
  type HandlerFunction,
  type Handlers,
  type Message,
  UsageError,
} from '@ackord/core';
import type { ServiceIdentifier } from 'inversify';
import type { Registration } from './handlers.ts';
import { wireMiddleware } from './middleware.ts';
import { bindEntry, Scope } from './scope.ts';
import { bindingsOf, isSingleton, refuse } from './survey.ts';
import { ACTIVATOR, MESSAGE, TRANSACTION } from './tokens.ts';
import { functionOf, type Workshop } from './workshop.ts';

/** What one `client.consume` takes. */
export interface Wiring {
  readonly queues: readonly string[];
  readonly handlers: Handlers;
  readonly options: ConsumeOptions;
}

type Handle = (subject: Message | readonly Message[], context: Context) => unknown;

/** The handlers of each consumer. A queue has one consumer, since a second would get messages that it cannot handle. */
export function groupByQueue(registrations: readonly Registration[]): Registration[][] {
  const groups = new Map<string, Registration[]>();
  for (const registration of registrations) {
    const { queues, type, message } = registration;
    const group = queues.map((queue) => groups.get(queue)).find(Boolean) ?? [];
    for (const other of group) {
      const both = `${other.type.name} and ${type.name}`;
      if (String(other.queues) !== String(queues)) {
        throw new UsageError(`${both} share a queue, so they must list the same: ${other.queues} or ${queues}`);
      }
      if (!message || !other.message || other.message.type === message.type) {
        const subject = (message ?? other.message)?.type;
        throw new UsageError(`${both} both handle ${subject ? `"${subject}"` : 'every message'} in "${queues}"`);
      }
    }
    group.push(registration);
    for (const queue of queues) groups.set(queue, group);
  }
  return [...new Set(groups.values())];
}

/** Checks and makes all that one consumer needs. */
export async function wire(workshop: Workshop, group: readonly Registration[]): Promise<Wiring> {
  const queues = group[0]?.queues ?? [];
  const handlers: Handlers[] = [];
  for (const each of group) handlers.push(await blaming(each.type.name, wireHandler(workshop, each)));
  const middleware = await blaming(`The middleware of "${queues}"`, wireMiddleware(workshop, queues));
  const activators = await blaming(`The activators of "${queues}"`, wireActivators(workshop, queues));
  const options = consumeOptions(workshop.config, queues);
  return {
    queues,
    handlers: (handlers.length === 1 ? handlers[0] : handlers) as Handlers,
    options: {
      ...options,
      middleware: [...(options.middleware ?? []), ...middleware],
      activators: [...(options.activators ?? []), ...activators],
    },
  };
}

function blaming<Result>(subject: string, work: Promise<Result>): Promise<Result> {
  return work.catch((cause) => {
    const reason = describeError(cause);
    const isProducer = /^No bindings found for service: "Symbol\(ackord\.PRODUCER/.test(reason);
    const hint = isProducer ? '\nA producer is bound for each queue that the configuration or a handler names.' : '';
    throw new UsageError(`${subject} cannot start: ${reason}${hint}`, { cause });
  });
}

async function wireHandler(workshop: Workshop, registration: Registration): Promise<Handlers> {
  const { container, survey } = workshop;
  const { type, message, batch, transactional, rateLimit } = registration;
  const plan = container.inspectCurrentPlan(type).root;
  const needs = await survey.check(plan);
  if (batch) refuse(needs, MESSAGE, 'a batch has no one message, only MESSAGES');
  if (!transactional) refuse(needs, TRANSACTION, 'only a transactional handler has a transaction');
  const handle = bindingsOf(plan).every(isSingleton)
    ? functionOf<Handle>(await container.getAsync(type), 'handle')
    : perMessage(workshop, type);
  if (!message) return handle as HandlerFunction;
  if (batch) return message.batchHandler(handle, { ...batch, rateLimit });
  return transactional ? message.transactionalHandler(handle, { rateLimit }) : message.handler(handle, { rateLimit });
}

function perMessage(workshop: Workshop, type: ServiceIdentifier): Handle {
  const entry = bindEntry(workshop.container, type);
  return (subject, context) => {
    const outer = workshop.outerScopes.get(subject as Message);
    const scope = new Scope(workshop, Array.isArray(subject) ? subject : [subject], context, outer?.scope);
    const handled = () =>
      scope.run(async () => {
        const handler = await scope.resolve(entry);
        scope.own(handler);
        return functionOf<Handle>(handler, 'handle')(subject, context);
      });
    return outer ? outer.lendTo(context, handled) : handled();
  };
}

async function wireActivators({ container, survey }: Workshop, queues: readonly string[]): Promise<Activator[]> {
  const found = new Set<unknown>();
  for (const name of queues) {
    const options = { name, chained: true, optional: true };
    const needs = await survey.check(container.inspectCurrentPlan(ACTIVATOR, { ...options, isMultiple: true }).root);
    for (const need of needs.keys()) refuse(needs, need, 'an activator runs before there is a message');
    for (const activator of await container.getAllAsync(ACTIVATOR, options)) found.add(activator);
  }
  return [...found].map((activator) => functionOf<Activator>(activator, 'isActive'));
}
