import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { UsageError } from '@ackord/core';
import { describe, expect, test } from 'vitest';
import { consumeOptions, loadConfig } from '../src/index.ts';
import { folderWith } from './support.ts';

const fileWith = (content, name = 'ackord.json') => join(folderWith({ [name]: content }), name);
const EMPTY = { adapters: {}, defaults: {}, queues: {}, routes: {} };

async function refusal(options) {
  const error = await loadConfig({ env: {}, ...options }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(UsageError);
  return error;
}

describe('sources', () => {
  test('code beats variables, which beat the file, setting by setting', async () => {
    const config = await loadConfig({
      file: fileWith({
        url: 'redis://file',
        namespace: 'file',
        migrate: false,
        queues: { emails: { concurrency: 1, lease: '1s', timeout: '1s', rateLimit: { limit: 1, per: '1s' } } },
        routes: { a: ['file'], b: ['file'] },
      }),
      env: {
        ACKORD_URL: 'redis://variable',
        ACKORD_NAMESPACE: 'variable',
        ACKORD_QUEUE_EMAILS_CONCURRENCY: '2',
        ACKORD_QUEUE_EMAILS_LEASE: '2s',
        ACKORD_ROUTES: '{ "b": ["variable"] }',
      },
      overrides: {
        url: 'redis://code',
        namespace: undefined,
        queues: { emails: { concurrency: 3, lease: undefined } },
      },
    });
    expect(config).toStrictEqual({
      ...EMPTY,
      url: 'redis://code',
      namespace: 'variable',
      migrate: false,
      queues: { emails: { concurrency: 3, lease: '2s', timeout: '1s', rateLimit: { limit: 1, per: '1s' } } },
      routes: { a: ['file'], b: ['variable'] },
    });
    expect(await loadConfig({ env: {}, overrides: config })).toStrictEqual(config);
  });

  test('every variable is read as its type, and a trailing CR is dropped', async () => {
    const env = {
      ACKORD_URL: 'memory://\r',
      ACKORD_MIGRATE: 'FALSE',
      ACKORD_REQUIRE: 'priority, groups',
      ACKORD_CONCURRENCY: '5',
      ACKORD_MAX_ATTEMPTS: '3',
      ACKORD_BACKOFF: '0',
      ACKORD_TIMEOUT: '1.5m',
      ACKORD_LEASE: '500',
      ACKORD_ERROR_QUEUE: '404',
      ACKORD_RATE_LIMIT: '100/1m',
      ACKORD_QUEUES: '{ "order-emails": {}, "smsOut": {} }',
      ACKORD_QUEUE_ORDER_EMAILS_ERROR_QUEUE: 'errors',
      ACKORD_QUEUE_SMS_OUT_URL: 'redis://other',
      ACKORD_QUEUE_REPORTS_MAX_ATTEMPTS: '1',
    };
    expect(await loadConfig({ env })).toStrictEqual({
      ...EMPTY,
      url: 'memory://',
      migrate: false,
      require: ['priority', 'groups'],
      defaults: {
        ...{ concurrency: 5, maxAttempts: 3, backoff: 0, timeout: '1.5m', lease: 500, errorQueue: '404' },
        rateLimit: { limit: 100, per: '1m' },
      },
      queues: {
        'order-emails': { errorQueue: 'errors' },
        smsOut: { url: 'redis://other' },
        reports: { maxAttempts: 1 },
      },
    });
  });

  test("empty variables, other tools' and Kubernetes' are no settings", async () => {
    const others = ['TEST', 'BENCH', 'CHAOS', 'DASHBOARD', 'KESTREL'].map((tool) => [`ACKORD_${tool}_X`, '1']);
    const env = {
      ...Object.fromEntries(others),
      ACKORD_URL: '',
      ACKORD_CONFIG: '',
      ACKORD_SERVICE_HOST: '10.0.0.1',
      ACKORD_WORKER_SERVICE_PORT_HTTP: '80',
      ACKORD_PORT: 'tcp://10.0.0.1:80',
      ACKORD_PORT_80_TCP_ADDR: '10.0.0.1',
    };
    expect(await loadConfig({ env })).toStrictEqual(EMPTY);
  });

  test.each([
    ['a.json', '\uFEFF\r\n{\r\n\r\n  "url": "memory://"\r\n}\r\n'],
    ['a.mjs', "\uFEFFexport default {\r\n  url: 'memory://',\r\n};\r\n"],
    ['a 1.cjs', "\uFEFFmodule.exports = { url: 'memory://' };\r\n"],
  ])('%s is read with a BOM and CRLF, by path, URL or variable', async (name, content) => {
    const file = fileWith(content, name);
    for (const options of [{ file }, { file: pathToFileURL(file) }, { env: { ACKORD_CONFIG: file } }]) {
      expect(await loadConfig({ env: {}, ...options })).toStrictEqual({ ...EMPTY, url: 'memory://' });
    }
  });

  test('a module may hold functions', async () => {
    const file = fileWith('export default { defaults: { backoff: (attempt) => attempt * 10 } }', 'a.mjs');
    expect(consumeOptions(await loadConfig({ file, env: {} }), 'any').backoff(3)).toBe(30);
  });
});

describe('mistakes', () => {
  test.each([
    [{ ulr: 'memory://' }, 'ulr is not a setting. Did you mean "url"?'],
    [{ concurrency: 5 }, 'concurrency is not a setting. Did you mean "defaults.concurrency"?'],
    [{ queues: { a: { concurency: 1 } } }, 'queues.a.concurency is not a setting. Did you mean "concurrency"?'],
    [{ queues: { 'a.b': { MAX_ATTEMPTS: 1 } } }, 'queues["a.b"].MAX_ATTEMPTS is not a setting. Did you mean "maxAtt'],
    [{ defaults: { zzzzzz: 1 } }, 'defaults.zzzzzz is not a setting. Valid are: concurrency, maxAttempts,'],
    [{ defaults: { rateLimit: { limit: 1, pre: 1 } } }, 'defaults.rateLimit.pre is not a setting. Did you mean "per"'],
    [{ defaults: { concurrency: '5' } }, "defaults.concurrency must be an integer of at least 1, not '5'"],
    [{ defaults: { timeout: '120' } }, 'defaults.timeout must be a duration from 1 ms'],
    [{ defaults: { lease: 5 } }, 'defaults.lease must be a duration from 100 ms'],
    [{ queues: { 'a b': {} } }, 'queues["a b"] must be a queue name'],
    [{ queues: { a: null } }, 'queues.a must be an object, not null'],
    [{ queues: { a: { errorQueue: 'a' } } }, 'queues.a.errorQueue must be another queue'],
    [{ queues: ['a'] }, 'queues must be an object'],
    [{ routes: { order: 'emails' } }, "routes.order must be an array, not 'emails'"],
    [{ routes: { order: ['a', 5] } }, 'routes.order[1] must be a queue name'],
    [{ require: ['prority'] }, `require[0] must be a capability, not 'prority'. Did you mean "priority"?`],
    [[], 'the configuration must be an object'],
    [null, 'the configuration must be an object'],
  ])('%j is named in a file', async (content, complaint) => {
    const file = fileWith(content);
    expect((await refusal({ file })).message).toContain(`${file}: ${complaint}`);
  });

  test.each([
    ['ACKORD_ULR', 'x', ' is not a setting. Did you mean "ACKORD_URL"?'],
    ['ACKORD_MAXATTEMPTS', '1', ' is not a setting. Did you mean "ACKORD_MAX_ATTEMPTS"?'],
    ['ACKORD_CONFG', 'x', ' is not a setting. Did you mean "ACKORD_CONFIG"?'],
    ['ACKORD_ZZZZZZ', 'x', ' is not a setting. Valid are: ACKORD_URL,'],
    ['ACKORD_QUEUE_EMAILS_CONCURENCY', '1', ' is not a setting. Did you mean "ACKORD_QUEUE_EMAILS_CONCURRENCY"?'],
    ['ACKORD_QUEUE_EMIALS_LEASE', '1s', ' is for no known queue. Did you mean "ACKORD_QUEUE_EMAILS_LEASE"?'],
    ['ACKORD_QUEUE_SLOW_REPORTS_LEASE', '1s', ' is for no known queue. Name the queue'],
    ['ACKORD_QUEUE_A_B_LEASE', '1s', ' fits more than one queue'],
    ['ACKORD_CONCURRENCY', '0x10', ": defaults.concurrency must be an integer of at least 1, not '0x10'"],
    ['ACKORD_MIGRATE', 'nope', ": migrate must be true or false, not 'nope'"],
    ['ACKORD_RATE_LIMIT', '5', ': defaults.rateLimit.per must be a duration'],
    ['ACKORD_QUEUES', 'a,b', ' is not valid JSON'],
  ])('%s=%s is named', async (name, text, complaint) => {
    const overrides = { queues: { emails: {}, 'a-b': {}, 'a.b': {} } };
    expect((await refusal({ env: { [name]: text }, overrides })).message).toContain(name + complaint);
  });

  test('those of all sources come in one error, also where a later source would hide them', async () => {
    const file = fileWith({ defaults: { lease: 1, timout: 1 } });
    const { message } = await refusal({ file, env: { ACKORD_LEASE: 'x' }, overrides: { migrate: 1 } });
    expect(message.split('\n').map((line) => line.replace(file, 'file').replace(/ (must|is not).*/, ''))).toEqual([
      'The configuration is wrong:',
      '  file: defaults.lease',
      '  file: defaults.timout',
      '  ACKORD_LEASE: defaults.lease',
      '  code: migrate',
    ]);
  });

  test('a file that is missing, broken or exports nothing is named', async () => {
    const missing = join(folderWith({}), 'none.json');
    expect((await refusal({ file: missing })).message).toContain(`Cannot read the configuration file ${missing}`);
    expect((await refusal({ file: fileWith('{\n"a": 1,\n}') })).message).toMatch(/not valid JSON, at line 3/);
    expect((await refusal({ file: fileWith('export const a = 1', 'a.mjs') })).message).toMatch(/a\.mjs must export/);
    expect((await refusal({ file: fileWith('throw new Error("no")', 'a.mjs') })).message).toMatch(/a\.mjs.*: no$/);
    expect((await refusal({ files: 'a' })).message).toContain('Did you mean "file"?');
  });

  test.each([
    () => ({ env: { ACKORD_URL: 'hunter2@localhost' } }),
    () => ({ env: { ACKORD_URL: 'hunter2' } }),
    () => ({ env: { ACKORD_ULR: 'redis://:hunter2@localhost' } }),
    () => ({ env: { ACKORD_PASSWORD: 'hunter2' } }),
    () => ({ env: { ACKORD_CONFIG: 'redis://:hunter2@localhost' } }),
    () => ({ env: { ACKORD_REQUIRE: 'redis://:hunter2@localhost' } }),
    () => ({ env: { ACKORD_ADAPTERS: '{ "a": "redis://:hunter2@localhost" }' } }),
    () => ({ env: { ACKORD_QUEUES: '{ "a": { "url": hunter2 } }' } }),
    () => ({ overrides: { url: { password: 'hunter2' } } }),
    () => ({ overrides: { password: 'hunter2' } }),
    () => ({ overrides: { queues: { a: 'redis://:hunter2@localhost' } } }),
    () => ({ overrides: { queues: { 'redis://:hunter2@localhost': {} } } }),
    () => ({ overrides: { namespace: 'host=a password=hunter2' } }),
    () => ({ file: fileWith('{ "url": "redis://:hunter2@a", "b": x }') }),
    () => ({ file: fileWith('export default { url: new URL("//:hunter2@a") }', 'a.mjs') }),
  ])('no password is shown: %s', async (options) => {
    expect(inspect(await refusal(options()), { depth: 10 })).not.toContain('hunter2');
  });
});

describe('consumeOptions', () => {
  const config = {
    defaults: { concurrency: 2, lease: '5s', errorQueue: 'errors' },
    queues: { a: { url: 'memory://', concurrency: 7 }, b: { concurrency: 7, timeout: '1s' }, c: { concurrency: 8 } },
  };

  test("a queue's own options go over the defaults", () => {
    expect(consumeOptions(config, 'a')).toStrictEqual({ ...config.defaults, concurrency: 7 });
    expect(consumeOptions(config, 'constructor')).toStrictEqual(config.defaults);
  });

  test('the shared error queue keeps its own dead letters', () => {
    expect(consumeOptions(config, 'errors')).toStrictEqual({ concurrency: 2, lease: '5s' });
  });

  test('queues that share a consumer must agree', () => {
    expect(consumeOptions(config, ['a', 'b'])).toStrictEqual({ ...config.defaults, concurrency: 7, timeout: '1s' });
    expect(() => consumeOptions(config, ['a', 'c'])).toThrow('queues.a.concurrency and queues.c.concurrency differ');
  });
});
