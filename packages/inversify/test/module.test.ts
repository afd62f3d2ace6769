import { ClosedError, connect, defineMessage, UnsupportedError, untyped } from '@ackord/core';
import { testClient } from '@ackord/testing';
import { Container, ContainerModule } from 'inversify';
import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { BACKENDS, gate, newNamespace, next, useBackends } from '../../config/test/support.ts';
import * as ackord from '../src/index.ts';
import { Email, Receipt, SendEmail } from './decorated/send-email.ts';
import { bindJob, Job, QUIET, start } from './support.ts';

const { ACTIVATOR, ackordModule, bindHandler, bindPerMessage, CLIENT, CONFIG, CONTEXT, MIDDLEWARE } = ackord;
const { MESSAGES, PRODUCER, producerOf, TRANSACTION } = ackord;
const urls = useBackends();

async function startOn(backend, container, config = {}) {
  const options = { config: { url: urls[backend], namespace: newNamespace(), ...config }, connect: { logger: QUIET } };
  const module = ackordModule(container, options);
  onTestFinished(() => container.unbindAllAsync());
  await container.loadAsync(module);
  return { module, client: container.get(CLIENT) };
}

describe.each(BACKENDS)('on %s', (backend) => {
  test('decorated classes get their producer and their scope, and @preDestroy runs before the ack', async () => {
    const container = new Container();
    bindPerMessage(container, Receipt);
    bindHandler(container, SendEmail);
    const { client } = await startOn(backend, container, { queues: { audit: {} } });
    const acked = next(client, 'acked', 2);
    const emails = container.get(PRODUCER, { name: 'emails' });
    const [a, b] = await emails.sendBatch([Email({ to: 'a' }), Email({ to: 'b' })]);
    await acked;
    expect((await client.queue('audit').peek()).map(({ body }) => body).sort()).toEqual(
      [`sent ${a.id} to a`, `sent ${b.id} to b`, `filed ${a.id}`, `filed ${b.id}`].sort(),
    );
  });

  test('a batch handler gets one scope for the batch, and can fail one message', async () => {
    const container = new Container();
    const seen = [];
    const handle = (messages, context, injected, injectedContext) => {
      seen.push([injected.map(({ body }) => body).sort(), injectedContext === context]);
      context.fail(messages[0], new Error('no'));
    };
    bindJob(container, handle, { batch: { size: 3, wait: '20s' }, inject: [MESSAGES, CONTEXT] });
    const { client } = await startOn(backend, container, { queues: { jobs: { maxAttempts: 1 } } });
    const ended = Promise.all([next(client, 'acked', 2), next(client, 'dead')]);
    await client.producer('jobs').sendBatch([Job(1), Job(2), Job(3)]);
    await ended;
    expect(seen).toEqual([[[1, 2, 3], true]]);
  });

  test('stopping waits for the handler, then deactivates its services, then closes the client', async () => {
    const container = new Container();
    const [running, finish] = [gate(), gate()];
    const steps = [];
    container
      .bind('pool')
      .toResolvedValue((producer) => producer, [producerOf('audit')])
      .inSingletonScope()
      .onDeactivation(async (producer) => void steps.push((await producer.send(untyped('bye'))).status));
    const handle = async () => {
      running.open();
      await finish.opened;
      steps.push('handled');
    };
    bindJob(container, handle, { inject: ['pool'] }).inSingletonScope();
    const { client } = await startOn(backend, container, { queues: { audit: {} } });
    client.on('acked', () => steps.push('acked'));
    await client.producer('jobs').send(Job(1));
    await running.opened;
    const stopped = container.unbindAllAsync();
    await client.health();
    finish.open();
    await stopped;
    expect(steps).toEqual(['handled', 'acked', 'stored']);
    await expect(client.producer('jobs').send(Job(2))).rejects.toThrow(ClosedError);
  });
});

test("a transactional handler's services write and send in its transaction", async () => {
  const pool = new pg.Pool({ connectionString: urls.postgres });
  onTestFinished(() => pool.end());
  const table = newNamespace().replaceAll('-', '_');
  await pool.query(`CREATE TABLE ${table} (n int)`);
  const container = new Container();
  bindPerMessage(container, 'rows', {
    create: (transaction) => (n) => transaction.query(`INSERT INTO ${table} VALUES ($1)`, [n]),
    inject: [TRANSACTION],
  });
  // Made for the middleware, before the transaction begins.
  bindPerMessage(container, 'audit', { create: (context) => (n) => context.send('audit', Job(n)), inject: [CONTEXT] });
  container.bind(MIDDLEWARE).toResolvedValue(() => (_message, _context, rest) => rest(), ['audit']);
  const handle = async ({ body }, _, insert, audit) => {
    await insert(body);
    await audit(body);
    if (body === 2) throw new Error('roll back');
  };
  bindJob(container, handle, { transactional: true, inject: ['rows', 'audit'] });
  const { client } = await startOn('postgres', container, { defaults: { maxAttempts: 1 } });
  const ended = Promise.all([next(client, 'acked'), next(client, 'dead')]);
  await client.producer('jobs').sendBatch([Job(1), Job(2)]);
  await ended;
  expect((await pool.query(`SELECT n FROM ${table}`)).rows).toEqual([{ n: 1 }]);
  expect(await client.queue('audit').peek()).toMatchObject([{ body: 1 }]);
});

describe('the module', () => {
  test('reads the variables by default, finds handlers in other modules, and stops when unloaded', async () => {
    vi.stubEnv('ACKORD_URL', 'memory://');
    vi.stubEnv('ACKORD_ROUTES', '{ "job": ["routed"] }');
    onTestFinished(() => vi.unstubAllEnvs());
    const container = new Container();
    const module = ackordModule(container);
    await container.loadAsync(module, new ContainerModule((binder) => void bindJob(binder, () => {})));
    const client = container.get(CLIENT);
    expect(container.get(CONFIG).url).toBe('memory://');
    expect(container.get(PRODUCER, { name: 'routed' }).queue).toBe('routed');
    expect((await client.health()).consumers).toMatchObject([{ queues: ['jobs'] }]);
    await container.unloadAsync(module);
    expect(container.isBound(CLIENT)).toBe(false);
    expect((await client.health()).store.error).toBeInstanceOf(ClosedError);
  });

  test('leaves a given client open, and aborts a handler at stopTimeout', async () => {
    const container = new Container();
    const running = gate();
    bindJob(container, (_, { signal }) => new Promise(() => running.open(signal)));
    const { client } = await start(container, { stopTimeout: 0 });
    await client.producer('jobs').send(Job(1));
    const signal = await running.opened;
    await container.unbindAllAsync();
    expect(signal.aborted).toBe(true);
    expect(await client.queue('jobs').stats()).toMatchObject({ ready: 1, active: 0 });
  });

  test.each([
    [false, []],
    [['b'], [['b']]],
    [true, [['a'], ['b']]],
  ])('consume: %j', async (consume, queues) => {
    const container = new Container();
    for (const queue of ['a', 'b']) bindJob(container, () => {}, { queue });
    const { client } = await start(container, { consume });
    expect((await client.health()).consumers.map((consumer) => consumer.queues)).toEqual(queues);
  });

  test('routes by type, limits a rate, and lets a class take every message of its queue', async () => {
    const container = new Container();
    const seen = [];
    bindJob(container, ({ body }) => seen.push(`job ${body}`), { rateLimit: { limit: 1, per: '1m' } });
    bindJob(container, ({ body }) => seen.push(`other ${body}`), { message: defineMessage('other') });
    class Audit {
      handle = ({ body }) => seen.push(`any ${body}`);
    }
    bindHandler(container, Audit, { queue: 'audit' }).inSingletonScope();
    const { client, run } = await start(container);
    await client.producer('audit').send(untyped(0));
    await client.producer('jobs').send(defineMessage('other')(3));
    await run([1, 2]);
    expect(seen.toSorted()).toEqual(['any 0', 'job 1', 'other 3']);
    await client.advance('2m');
    expect(seen.at(-1)).toBe('job 2');
  });

  test('middleware runs after that of the configuration, in the order bound, on its own queue', async () => {
    const container = new Container();
    const steps = [];
    const step = (name) => (_message, _context, rest) => steps.push(name) && rest();
    class Named {
      name = 'class';
      handle(...args) {
        return step(this.name)(...args);
      }
    }
    container.bind(MIDDLEWARE).toConstantValue(step('first'));
    container.bind(MIDDLEWARE).to(Named).whenNamed('b');
    container.bind(MIDDLEWARE).toConstantValue(step('last'));
    bindJob(container, ({ queue }) => steps.push(queue), { queue: ['a', 'b'] });
    const { run } = await start(container, { config: { defaults: { middleware: [step('config')] } } });
    await run([1], 'a');
    await run([1], 'b');
    expect(steps).toEqual(['config', 'first', 'last', 'a', 'config', 'first', 'class', 'last', 'b']);
  });

  test('an activator holds its own queue back', async () => {
    const container = new Container();
    const seen = [];
    class Switch {
      isOn = false;
      isActive() {
        return this.isOn;
      }
    }
    container.bind(ACTIVATOR).to(Switch).inSingletonScope().whenNamed('a');
    for (const queue of ['a', 'b']) bindJob(container, () => seen.push(queue), { queue });
    const { client, run } = await start(container);
    await run([1], 'a');
    await run([1], 'b');
    expect(seen).toEqual(['b']);
    container.get(ACTIVATOR, { name: 'a' }).isOn = true;
    await client.advance('1s');
    expect(seen).toEqual(['b', 'a']);
  });

  test('a failed start leaves no consumer running', async () => {
    const container = new Container();
    bindJob(container, () => {}, { queue: 'a' });
    bindJob(container, () => {}, { queue: 'b', transactional: true });
    const client = await connect('memory://');
    onTestFinished(() => client.close());
    await expect(container.loadAsync(ackordModule(container, { client }))).rejects.toThrow(UnsupportedError);
    expect((await client.health()).consumers).toEqual([]);
  });

  test('misuse is named', async () => {
    const started = new Container();
    await start(started);
    expect(() => bindJob(started, () => {})).toThrow('Worker would never run');
    await expect(start(started)).rejects.toThrow('already has an ackordModule');
    const client = await testClient();
    onTestFinished(() => client.close());
    await expect(new Container().loadAsync(ackordModule(new Container(), { client }))).rejects.toThrow(
      'another container',
    );
    const container = new Container();
    expect(() => ackordModule({ config: {} })).toThrow('takes the container');
    expect(() => ackordModule(container, { confg: {} })).toThrow('Did you mean "config"?');
    expect(() => bindHandler(container, Receipt)).toThrow('Receipt needs @handles');
    expect(() => bindHandler(container, SendEmail, { queue: 'a', inject: [] })).toThrow('takes 2 arguments');
    expect(() => bindJob(container, () => {}, { message: undefined })).toThrow('must be a definition');
    expect(() => bindJob(container, () => {}, { batch: { size: 1 }, transactional: true })).toThrow('not both');
    bindJob(container, () => {});
    await expect(start(container, { consume: ['jbos'] })).rejects.toThrow('Did you mean "jobs"?');
  });
});
