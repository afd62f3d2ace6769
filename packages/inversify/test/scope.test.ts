import { PermanentError, UsageError } from '@ackord/core';
import { Container } from 'inversify';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { gate, next } from '../../config/test/support.ts';
import * as ackord from '../src/index.ts';
import { bindJob, Job, start } from './support.ts';

const { ACTIVATOR, bindHandler, bindPerMessage, CONTEXT, MESSAGE, MIDDLEWARE, producerOf, TRANSACTION } = ackord;
const nothing = () => {};
const bindAlias = (container, id, target) => container.bind(id).toResolvedValue((value) => value, [target]);

describe('a scope', () => {
  test.each(['Transient', 'Singleton'])(
    'is each running message’s own, under defaultScope %s',
    async (defaultScope) => {
      const container = new Container({ defaultScope });
      const allMade = gate();
      const made = [];
      const seen = [];
      container.bind('slow').toDynamicValue(async () => 'slow');
      class Unit {
        constructor(_slow, message) {
          this.body = message.body;
          if (made.push(this) === 5) allMade.open();
        }
      }
      bindPerMessage(container, Unit, ['slow', MESSAGE]);
      bindAlias(container, 'again', Unit).inTransientScope();
      const handle = async (message, context, unit, again, injected) => {
        await allMade.opened;
        seen.push([message.body, unit.body, unit === again, injected === context]);
      };
      bindJob(container, handle, { inject: [Unit, 'again', CONTEXT] }).inTransientScope();
      await (await start(container)).run([1, 2, 3, 4, 5]);
      expect(seen).toEqual([1, 2, 3, 4, 5].map((n) => [n, n, true, true]));
      expect(made).toHaveLength(5);
    },
  );

  test('is not made for a singleton handler, which exists from the start', async () => {
    const container = new Container();
    const handlers = new Set();
    const activated = vi.fn((_, handler) => handler);
    bindJob(container, function () {
      handlers.add(this);
    })
      .inSingletonScope()
      .onActivation(activated);
    const { run } = await start(container);
    expect(activated).toHaveBeenCalledTimes(1);
    const resolutions = vi.spyOn(Container.prototype, 'getAsync');
    onTestFinished(() => resolutions.mockRestore());
    await run([1, 2, 3]);
    expect([handlers.size, resolutions.mock.calls.length]).toEqual([1, 0]);
  });

  test.each([
    ['acked', nothing],
    ['retried', () => Promise.reject(new Error('no'))],
    ['deferred', (context) => context.defer('1h')],
  ])('is disposed newest first, before the message is %s', async (outcome, act) => {
    const container = new Container();
    const steps = [];
    bindPerMessage(container, 'a', { create: () => 'a', dispose: async (name) => steps.push(name) });
    bindPerMessage(container, 'b', { create: () => ({ [Symbol.dispose]: () => steps.push('b') }), inject: ['a'] });
    class Handler {
      handle(_, context) {
        steps.push('handled');
        return act(context);
      }
      async [Symbol.asyncDispose]() {
        steps.push('handler');
      }
    }
    bindHandler(container, Handler, { message: Job, queue: 'jobs', inject: ['b'] });
    const { client, run } = await start(container);
    client.on(outcome, () => steps.push(outcome));
    await run([1]);
    expect(steps).toEqual(['handled', 'handler', 'b', 'a', outcome]);
  });

  test('disposes of a service that was still being made when another failed', async () => {
    const container = new Container();
    const [failed, dispose] = [gate(), vi.fn()];
    bindPerMessage(container, 'slow', { create: () => failed.opened, dispose });
    const fail = () => {
      setImmediate(failed.open, 'connection');
      throw new Error('cannot make it');
    };
    bindPerMessage(container, 'broken', { create: fail });
    bindJob(container, nothing, { inject: ['slow', 'broken'] });
    const { client, run } = await start(container);
    const [retried] = await Promise.all([next(client, 'retried'), run([1])]);
    expect(retried).toMatchObject([{ error: { message: 'cannot make it' } }]);
    expect(dispose.mock.calls).toEqual([['connection']]);
  });

  test("fails the attempt if it cannot be disposed, but never hides the handler's error", async () => {
    const container = new Container();
    const logged = vi.spyOn(console, 'error').mockImplementation(nothing);
    onTestFinished(() => logged.mockRestore());
    bindPerMessage(container, 'a', { create: nothing, dispose: () => Promise.reject(new Error('stuck')) });
    bindJob(container, ({ body }) => body === 2 && Promise.reject(new PermanentError('bad')), { inject: ['a'] });
    const { client, run } = await start(container);
    const [retried, dead] = await Promise.all([next(client, 'retried'), next(client, 'dead'), run([1, 2])]);
    expect(retried).toMatchObject([{ message: { body: 1 }, error: { message: 'stuck' } }]);
    expect(dead).toMatchObject([{ failure: { reason: 'permanent', error: { message: 'bad' } } }]);
    expect(logged.mock.calls).toEqual([['ackord: disposing of a scope failed: stuck']]);
  });

  test('is shared by middleware and handler, and lasts until the middleware ends', async () => {
    const container = new Container();
    const done = [];
    bindPerMessage(container, 'log', {
      create: ({ body }) => [body],
      inject: [MESSAGE],
      dispose: (log) => done.push(log),
    });
    const around = (log) => async (_message, _context, rest) => {
      log.push('before');
      await rest();
      log.push('after');
    };
    container.bind(MIDDLEWARE).toResolvedValue(around, ['log']);
    bindJob(container, (_message, _context, log) => log.push('handled'), { inject: ['log'] });
    await (await start(container)).run([1, 2]);
    expect(done).toEqual([1, 2].map((n) => [n, 'before', 'handled', 'after']));
  });

  test('is closed to a singleton that asks for it only while a message is handled', async () => {
    const container = new Container();
    let isStarted = false;
    bindAlias(container, 'keeper', MESSAGE).inSingletonScope();
    container.bind('hidden').toDynamicValue((context) => isStarted && context.get('keeper'));
    const handle = vi.fn();
    bindJob(container, handle, { inject: [MESSAGE, 'hidden'] });
    const { client, run } = await start(container);
    isStarted = true;
    const [retried] = await Promise.all([next(client, 'retried'), run([1])]);
    expect(retried[0].error.message).toContain('open only to the declared dependencies');
    expect(handle).not.toHaveBeenCalled();
  });

  test('gives way to a test double', async () => {
    const container = new Container();
    bindPerMessage(container, 'a', { create: nothing, inject: ['unbound'] });
    container.rebind('a').toConstantValue('double');
    const handle = vi.fn();
    bindJob(container, handle, { inject: ['a'] }).inSingletonScope();
    await (await start(container)).run([1]);
    expect(handle.mock.calls[0][2]).toBe('double');
  });

  test('reaches past a singleton that is bound only below its handler', async () => {
    const container = new Container();
    container.bind('name').toConstantValue('inner').whenParentIs('outer');
    bindAlias(container, 'outer', 'name');
    const handle = vi.fn();
    bindJob(container, handle, { inject: ['outer'] });
    await (await start(container)).run([1]);
    expect(handle.mock.calls[0][2]).toBe('inner');
  });
});

describe('start-up refuses', () => {
  const needing = (container, ...inject) => bindJob(container, nothing, { inject });
  const cases = {
    'a missing binding': [/^Worker cannot start: No bindings found for service: "mailer"/, (c) => needing(c, 'mailer')],
    'a missing binding behind a per-message service': [
      /No bindings found for service: "pool"/,
      (c) => [bindPerMessage(c, 'a', { create: nothing, inject: [MESSAGE, 'pool'] }), needing(c, 'a')],
    ],
    'a missing binding behind a dynamic value': [
      /No bindings found for service: "pool"/,
      (c) => [c.bind('a').toDynamicValue((context) => context.get('pool')), needing(c, MESSAGE, 'a')],
    ],
    'a missing binding of middleware': [
      /^The middleware of "jobs" cannot start: No bindings/,
      (c) => [bindAlias(c, MIDDLEWARE, 'log'), needing(c)],
    ],
    'a producer of an unknown queue': [/A producer is bound for each queue/, (c) => needing(c, producerOf('emials'))],
    'a singleton that cannot be made': [
      /Worker cannot start: no database/,
      (c) => [
        c
          .bind('a')
          .toResolvedValue(() => Promise.reject(new Error('no database')))
          .inSingletonScope(),
        needing(c, MESSAGE, 'a'),
      ],
    ],
    'a singleton handler that holds the message': [
      /Worker is a singleton, .*: Worker → MESSAGE\./,
      (c) => needing(c, MESSAGE).inSingletonScope(),
    ],
    'a singleton that holds a per-message service, however far down': [
      /cache is a singleton, .*: cache → repository → unit\./,
      (c) => {
        bindPerMessage(c, 'unit', { create: nothing });
        bindAlias(c, 'repository', 'unit');
        bindAlias(c, 'cache', 'repository').inSingletonScope();
        bindPerMessage(c, 'outer', { create: nothing, inject: ['cache'] });
        needing(c, 'outer');
      },
    ],
    'a dynamic singleton that asks for the message': [
      /open only to the declared dependencies/,
      (c) => [
        c
          .bind('a')
          .toDynamicValue((context) => context.get(MESSAGE))
          .inSingletonScope(),
        needing(c, 'a'),
      ],
    ],
    'singleton middleware that holds the context': [
      /MIDDLEWARE is a singleton/,
      (c) => [bindAlias(c, MIDDLEWARE, CONTEXT).inSingletonScope(), needing(c)],
    ],
    'a cycle of per-message services': [
      /Circular dependency: a → b → a/,
      (c) => {
        bindPerMessage(c, 'a', { create: nothing, inject: ['b'] });
        bindPerMessage(c, 'b', { create: nothing, inject: ['a'] });
        needing(c, 'a');
      },
    ],
    'a transaction in a plain handler': [/Worker → TRANSACTION cannot be injected/, (c) => needing(c, TRANSACTION)],
    'one message in a batch handler': [
      /Worker → MESSAGE cannot be injected/,
      (c) => bindJob(c, nothing, { batch: { size: 2 }, inject: [MESSAGE] }),
    ],
    'a message in an activator': [
      /ACTIVATOR → MESSAGE cannot be injected/,
      (c) => [bindAlias(c, ACTIVATOR, MESSAGE), needing(c)],
    ],
    'two handlers for one type': [/both handle "job" in "jobs"/, (c) => [needing(c), needing(c)]],
    'a queue in two consumers': [/share a queue/, (c) => [needing(c), bindJob(c, nothing, { queue: ['a', 'jobs'] })]],
    'a class with no handle': [
      /Idle has no method "handle"/,
      (c) => bindHandler(c, class Idle {}, { queue: 'jobs' }).inSingletonScope(),
    ],
  };

  test.each(Object.keys(cases))('%s', async (name) => {
    const [complaint, bind] = cases[name];
    const container = new Container();
    bind(container);
    const error = await start(container).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toMatch(complaint);
  });
});
