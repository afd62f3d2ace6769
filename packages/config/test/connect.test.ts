import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { memory } from '@ackord/adapter-memory';
import { connect, defineMessage, UnsupportedError, untyped } from '@ackord/core';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connectConfig, consumeOptions, loadConfig } from '../src/index.ts';
import { BACKENDS, folderWith, newNamespace, next, useBackends } from './support.ts';

const urls = useBackends();
const Order = defineMessage('order');

function closing(client) {
  onTestFinished(() => client.close());
  return client;
}

test.each(BACKENDS)('variables alone choose %s, its routes and its consume options', async (backend) => {
  const config = await loadConfig({
    env: {
      ACKORD_URL: urls[backend],
      ACKORD_NAMESPACE: newNamespace(),
      ACKORD_ROUTES: '{ "order": ["billing"] }',
      ACKORD_BACKOFF: '0',
      ACKORD_QUEUE_BILLING_MAX_ATTEMPTS: '2',
      ACKORD_QUEUE_BILLING_ERROR_QUEUE: 'errors',
    },
  });
  const client = closing(await connectConfig(config, { logger: { warn() {}, error() {} } }));
  const dead = next(client, 'dead');
  await client.publish(Order({}));
  await client.consume('billing', () => Promise.reject(new Error('no')), consumeOptions(config, 'billing'));
  expect(await dead).toMatchObject([{ failure: { reason: 'exhausted', attempts: 2 } }]);
  expect(client.backend).toBe(backend);
  expect(await client.queue('errors').stats()).toMatchObject({ ready: 1 });
});

test('each queue is stored on its own backend, and only there', async () => {
  const namespace = newNamespace();
  const others = BACKENDS.filter((backend) => backend !== 'memory');
  const queues = Object.fromEntries(others.map((backend) => [backend, { url: urls[backend] }]));
  const client = closing(await connectConfig({ url: 'memory://', namespace, queues }));
  for (const queue of others) await client.producer(queue).send(untyped(queue));
  for (const backend of others) {
    const direct = closing(await connect({ url: urls[backend], namespace }));
    const counts = await Promise.all(others.map(async (queue) => (await direct.queue(queue).stats()).ready));
    expect(counts).toEqual(others.map((queue) => Number(queue === backend)));
  }
});

test('extra options add to the configuration, and an adapter takes the place of its URL', async () => {
  const config = { url: urls.redis, routes: { order: ['a'] } };
  const client = closing(await connectConfig(config, { adapter: memory(), routes: { 'order/big': ['b'] } }));
  expect(client.backend).toBe('memory');
  expect(Object.keys(await client.publish(Order.extend('big')({})))).toEqual(['a', 'b']);
  await expect(connectConfig({ url: 'memory://', require: ['transactions'] }, { require: ['groups'] })).rejects.toThrow(
    UnsupportedError,
  );
  await expect(connectConfig({ url: 'memory://', queus: {} })).rejects.toThrow('Did you mean "queues"?');
});

describe('outside adapters', () => {
  const FACTORY = '(context) => { throw new Error("opened " + context.url) }';
  const PACKAGES = {
    'node_modules/only-import/package.json': { type: 'module', exports: { import: './main.js' } },
    'node_modules/only-import/main.js': `export const openAdapter = ${FACTORY}`,
    'node_modules/@acme/common/index.js': `module.exports = ${FACTORY}`,
    'node_modules/empty/index.js': '',
    'conf/own.mjs': `export default ${FACTORY}`,
  };
  const load = (name) => {
    const folder = folderWith({ ...PACKAGES, 'conf/a.json': { url: 'acme://here', adapters: { acme: name } } });
    return loadConfig({ file: join(folder, 'conf/a.json'), env: {} });
  };

  test.each(['only-import', '@acme/common', './own.mjs'])('%s is found from the file', async (name) => {
    await expect(connectConfig(await load(name))).rejects.toThrow('opened acme://here');
  });

  test('one that is missing or is no adapter is named', async () => {
    await expect(load('absent')).rejects.toThrow('adapters.acme: cannot load "absent"');
    await expect(load('empty')).rejects.toThrow('adapters.acme: "empty" must export its adapter factory');
  });

  test("without a file they are the application's packages, never Ackord's", async () => {
    const main = `
      import { loadConfig } from '${new URL('../src/index.ts', import.meta.url)}';
      const load = (name) => loadConfig({ env: {}, overrides: { adapters: { acme: name } } })
        .then(({ adapters }) => typeof adapters.acme, (error) => error.cause?.code);
      console.log(await load('only-import'), await load('beside-main'), await load('zod'));`;
    const script = folderWith({ 'main.mjs': main, 'node_modules/beside-main/index.js': `module.exports = ${FACTORY}` });
    const tsx = new URL('../../../node_modules/tsx/dist/loader.mjs', import.meta.url);
    const args = ['--conditions=@ackord/source', `--import=${tsx}`, join(script, 'main.mjs')];
    const output = await promisify(execFile)(process.execPath, args, { cwd: folderWith(PACKAGES) });
    expect(output).toEqual({ stdout: 'function function ERR_MODULE_NOT_FOUND\n', stderr: '' });
  });
});
