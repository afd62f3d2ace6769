import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { startKestrelServer } from '@ackord/kestrel-server';
import { afterAll, beforeAll, describe, expect, inject, test, vi } from 'vitest';
import {
  borrowDependencies,
  copyCheckout,
  execute,
  inNewNamespace,
  ROOT,
  scratchFolder,
  TSC,
  workspaceFolders,
} from './support/checkout.ts';

vi.setConfig({ testTimeout: 120_000, hookTimeout: 480_000 });

const manifestOf = (folder) => JSON.parse(readFileSync(join(ROOT, folder, 'package.json'), 'utf8'));
const manifest = manifestOf('.');
const specifiers = Object.keys(manifest.exports)
  .filter((subpath) => subpath !== './package.json')
  .map((subpath) => join('ackord', subpath));
/** Each of these needs an optional peer, which its user installs. */
const WITH_PEERS = ['ackord/conformance', 'ackord/inversify', 'ackord/telemetry'];

test.each(['dependencies', 'peerDependencies'])("the root's %s are those of the workspaces", (field) => {
  const pairs = (of) => Object.entries(of[field] ?? {}).map(([name, range]) => `${name} ${range}`);
  const wanted = workspaceFolders().flatMap((folder) => pairs(manifestOf(folder)));
  expect(pairs(manifest).sort()).toEqual([...new Set(wanted.filter((pair) => !pair.startsWith('@ackord/')))].sort());
});

describe('the packed package, installed outside the checkout', () => {
  const urls = { memory: 'memory://', redis: inject('redisUrl'), postgres: inject('postgresUrl') };
  let folder;
  let app;
  let packed;
  let kestrel;
  const node = (args, env) => execute(process.execPath, args, { cwd: app, env });
  const evaluate = async (type, code) => JSON.parse(await node([`--input-type=${type}`, '-e', code]));

  beforeAll(async () => {
    folder = scratchFolder('install');
    app = join(folder, 'app');
    const copy = join(folder, 'checkout');
    copyCheckout(copy);
    const pack = ['pack', '--json', '--foreground-scripts=false', '--pack-destination', folder];
    const env = { TURBO_TELEMETRY_DISABLED: '1' };
    [packed] = Object.values(JSON.parse(await execute('npm', pack, { cwd: copy, env, timeout: 240_000 })));
    rmSync(copy, { recursive: true });

    mkdirSync(app);
    writeFileSync(join(app, 'package.json'), '{ "type": "module", "private": true }');
    const install = ['install', '--prefer-offline', '--no-audit', '--no-fund', join(folder, packed.filename)];
    await execute('npm', install, { cwd: app, timeout: 240_000 });
    cpSync(join(ROOT, 'test/fixtures/install'), app, { recursive: true });
    cpSync(join(ROOT, 'examples/tour'), join(app, 'tour'), { recursive: true });
    kestrel = await startKestrelServer({ data: join(folder, 'kestrel'), host: '127.0.0.1', port: 0 });
    urls.kestrel = `kestrel://127.0.0.1:${kestrel.port}`;
  });

  afterAll(async () => {
    await kestrel?.close();
    rmSync(folder, { recursive: true, force: true });
  });

  /** Type-checks as a user's project would, the package's own declarations included, and writes the JavaScript. */
  function compile(...files) {
    const options = '--strict --module nodenext --target es2023 --types node --rewriteRelativeImportExtensions';
    return execute(TSC, [...options.split(' '), '--lib', 'es2024,esnext.disposable', ...files], { cwd: app });
  }

  /** Compiles and runs a module that imports each of these, and returns the ones that export nothing. */
  async function emptyAmong(names, ...options) {
    const imports = names.map((name, index) => `import * as m${index} from '${name}';`);
    const modules = names.map((name, index) => `'${name}': Object.keys(m${index}).length`);
    writeFileSync(join(app, 'subpaths.ts'), `${imports.join('\n')}\nconsole.log(JSON.stringify({ ${modules} }));`);
    await compile('subpaths.ts', ...options);
    const counts = JSON.parse(await node(['subpaths.js']));
    return names.filter((name) => !(counts[name] > 0));
  }

  test('it ships no sources or tests, and brings no test tool', () => {
    const paths = packed.files.map(({ path }) => path);
    expect(['README.md', manifest.bin.ackord].filter((path) => !paths.includes(path))).toEqual([]);
    expect(paths.filter((path) => /(^|\/)(src|test|node_modules)\//.test(path))).toEqual([]);
    const tools = ['vitest', 'fast-check', 'testcontainers', 'tsx', 'turbo', 'typescript', 'inversify', '@ackord'];
    expect(readdirSync(join(app, 'node_modules')).filter((name) => tools.includes(name))).toEqual([]);
  });

  test('its files import only Node, each other and what the package declares', () => {
    const declared = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
    const files = packed.files
      .map(({ path }) => path)
      .filter((path) => /^dist\/[^/]+\/dist\/.*\.(js|d\.ts)$/.test(path));
    const undeclared = files.flatMap((path) => {
      const code = readFileSync(join(app, 'node_modules/ackord', path), 'utf8');
      const imports = code.matchAll(
        /(?:^(?:import|export)\b.*\bfrom |^import |\bimport\()['"]((?:@[\w.-]+\/)?\w[\w.:-]*)/gm,
      );
      const names = [...imports].map(([, name]) => name);
      return names.filter((name) => !isBuiltin(name) && !declared.includes(name)).map((name) => `${path}: ${name}`);
    });
    expect(files.length).toBeGreaterThan(specifiers.length);
    expect(undeclared).toEqual([]);
  });

  test('the subpaths that need no peer load, and have types', async () => {
    expect(await emptyAmong(specifiers.filter((name) => !WITH_PEERS.includes(name)))).toEqual([]);
  });

  test('require gives the same modules as import', async () => {
    const names = JSON.stringify(specifiers.filter((name) => !WITH_PEERS.includes(name)));
    const code = `Promise.all(${names}.map(async (name) => {
      const required = require(name);
      return Object.entries(await import(name)).filter(([key, value]) => required[key] !== value);
    })).then((differing) => console.log(JSON.stringify([typeof require('ackord').connect, ...differing.flat()])))`;
    expect(await evaluate('commonjs', code)).toEqual(['function']);
  });

  test('every subpath shares one core', async () => {
    const code = `import { UsageError } from 'ackord'; import { memory } from 'ackord/memory';
      try { memory({ wrong: 1 }); } catch (error) { console.log(error instanceof UsageError); }`;
    expect(await evaluate('module', code)).toBe(true);
  });

  test('importing it loads no driver, and a URL loads only its own', async () => {
    const drivers = async (...url) => {
      const loaded = JSON.parse(await node(['loaded-packages.mjs', ...url.map(inNewNamespace)]));
      return loaded.filter((name) => ['ioredis', 'pg', 'memjs', 'hono', 'commander'].includes(name));
    };
    expect(await drivers()).toEqual([]);
    expect(await drivers(urls.memory)).toEqual([]);
    expect(await drivers(urls.redis)).toEqual(['ioredis']);
    expect(await drivers(urls.postgres)).toEqual(['pg']);
  });

  test('its command runs', async () => {
    const ackord = (...args) => execute(join(app, 'node_modules/.bin/ackord'), args, { cwd: app });
    expect(await ackord('--version')).toBe(`${manifest.version}\n`);
    expect(await ackord('--help')).toMatch(/Usage: ackord/);
  });

  describe('one program runs on every backend', () => {
    const backends = ['memory', 'redis', 'postgres', 'kestrel'];
    beforeAll(() => compile('program.ts', 'tour/main.ts'));

    test.concurrent.each(backends)('a producer and a handler, on %s', async (backend) => {
      expect(JSON.parse(await node(['program.js'], { ACKORD_URL: inNewNamespace(urls[backend]) }))).toEqual({
        outcomes: ['dead: permanent', 'email acked at attempt 1', 'email/welcome acked at attempt 2'],
        stats: { ready: 0, delayed: 0, active: 0, dead: 1 },
      });
    });

    test.concurrent.each(backends)('the tour, on %s', async (backend) => {
      const output = await node(['tour/main.js'], { ACKORD_URL: inNewNamespace(urls[backend]) });
      expect(output).toContain(`connected to ${backend}`);
      expect(output).toMatch(/failed attempt 1.*redriving.*0 ready, 0 delayed, 0 active, 0 dead/s);
    });
  });

  // Last, since the others prove that the package works without the peers.
  test('with their peers installed, the other subpaths load, and have types', async () => {
    borrowDependencies(app, Object.keys(manifest.peerDependencies));
    expect(await emptyAmong(WITH_PEERS, '--skipLibCheck')).toEqual([]);
  });
});
