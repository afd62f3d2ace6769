import type { Context, Message, Middleware } from '@ackord/core';
import { bindEntry, Scope } from './scope.ts';
import { bindingsOf, refuse } from './survey.ts';
import { MIDDLEWARE, TRANSACTION } from './tokens.ts';
import { functionOf, type OuterScope, type Workshop } from './workshop.ts';

const middlewareOf = (service: unknown) => functionOf<Middleware>(service, 'handle');

/** The bound middleware of one consumer. Each message meets only its own queue's. */
export async function wireMiddleware(workshop: Workshop, queues: readonly string[]): Promise<Middleware[]> {
  const all: Middleware[] = [];
  for (const queue of queues) {
    const keepToQueue =
      (middleware: Middleware): Middleware =>
      (message, context, next) =>
        message.queue === queue ? middleware(message, context, next) : next();
    const list = await wireQueue(workshop, queue);
    all.push(...(queues.length > 1 ? list.map(keepToQueue) : list));
  }
  return all;
}

async function wireQueue(workshop: Workshop, queue: string): Promise<Middleware[]> {
  const { container, survey, outerScopes } = workshop;
  const options = { name: queue, chained: true, optional: true, isMultiple: true } as const;
  const plan = container.inspectCurrentPlan(MIDDLEWARE, options).root;
  const needs = await survey.check(plan);
  refuse(needs, TRANSACTION, 'middleware runs outside the transaction');
  if (needs.size === 0) return (await container.getAllAsync(MIDDLEWARE, options)).map(middlewareOf);

  const entry = bindEntry<unknown[]>(container, { serviceIdentifier: MIDDLEWARE, ...options });
  const made = new WeakMap<Message, readonly unknown[]>();
  const openScope: Middleware = (message, context, next) => {
    const outer = outerScope(workshop, message, context);
    outerScopes.set(message, outer);
    return outer.scope.run(async () => {
      try {
        made.set(message, await outer.scope.resolve(entry));
        await next();
      } finally {
        outerScopes.delete(message);
      }
    });
  };
  const runMade =
    (index: number): Middleware =>
    (message, context, next) =>
      middlewareOf(made.get(message)?.[index])(message, context, next);
  return [openScope, ...bindingsOf(plan).map((_, index) => runMade(index))];
}

function outerScope(workshop: Workshop, message: Message, own: Context): OuterScope {
  let current = own;
  const context: Context = {
    get signal() {
      return current.signal;
    },
    defer: (...args) => current.defer(...args),
    extendTimeout: (...args) => current.extendTimeout(...args),
    send: (...args) => current.send(...args),
  };
  return {
    scope: new Scope(workshop, [message], context),
    lendTo(handlers, work) {
      current = handlers;
      return work().finally(() => {
        current = own;
      });
    },
  };
}
