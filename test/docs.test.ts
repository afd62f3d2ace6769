import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startKestrelServer } from '@ackord/kestrel-server';
import { afterAll, beforeAll, describe, expect, inject, test, vi } from 'vitest';
import {
  borrowDependencies,
  buildCopy,
  execute,
  inNewNamespace,
  link,
  ROOT,
  scratchFolder,
  TSC,
} from './support/checkout.ts';
import { anchorsOf, blocksOf, classify, relativeLinksOf } from './support/markdown.ts';

vi.setConfig({ maxConcurrency: 4, testTimeout: 180_000, hookTimeout: 180_000 });

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const docs = readdirSync(join(ROOT, 'docs'), { recursive: true }).map((name) => `docs/${name}`);
const pages = [...readdirSync(ROOT), ...docs].filter((name) => name.endsWith('.md'));

function classified(block) {
  try {
    return { ...block, ...classify(block.fence) };
  } catch (problem) {
    return { ...block, use: 'text', problem: problem.message };
  }
}

const blocks = pages.flatMap((page) =>
  blocksOf(read(page))
    .map(classified)
    .map((block) => ({ ...block, page, place: `${page}:${block.line}`, file: block.file ?? `line-${block.line}.ts` })),
);

test('every block of code is of a kind that is checked, and no two of a page share a file', () => {
  expect(blocks.filter(({ problem }) => problem).map(({ place, problem }) => `${place}: ${problem}`)).toEqual([]);
  const files = blocks.map(({ page, file }) => `${page} ${file}`);
  expect(files.filter((file, index) => files.indexOf(file) !== index)).toEqual([]);
});

test.each(pages)('the links of %s lead somewhere', (page) => {
  const broken = relativeLinksOf(read(page)).filter((target) => {
    const [path, anchor] = decodeURI(target).split('#');
    const file = path ? join(dirname(page), path) : page;
    if (file.startsWith('..') || !existsSync(join(ROOT, file))) return true;
    return anchor !== undefined && file.endsWith('.md') && !anchorsOf(read(file)).has(anchor);
  });
  expect(broken).toEqual([]);
});

describe('examples', () => {
  const urls = { memory: 'memory://', redis: inject('redisUrl'), postgres: inject('postgresUrl') };
  let folder;
  let kestrel;
  let typeErrors;

  function write(path, content) {
    mkdirSync(dirname(join(folder, 'app', path)), { recursive: true });
    writeFileSync(join(folder, 'app', path), content);
  }

  beforeAll(async () => {
    folder = scratchFolder('docs');
    const app = join(folder, 'app');
    await buildCopy(join(folder, 'ackord'));
    link(join(folder, 'ackord'), app, 'ackord');
    borrowDependencies(app);
    for (const { use, page, file, line, code } of blocks) {
      // The padding gives errors the page's own line numbers.
      if (use !== 'text') write(join(page, file), file.endsWith('.ts') ? '\n'.repeat(line) + code : code);
    }
    const compilerOptions = {
      module: 'nodenext',
      target: 'es2023',
      lib: ['es2024', 'esnext.disposable'],
      types: ['node'],
      strict: true,
      skipLibCheck: true,
      experimentalDecorators: true,
      rewriteRelativeImportExtensions: true,
    };
    write('package.json', '{ "type": "module" }');
    write('tsconfig.json', JSON.stringify({ compilerOptions }));
    typeErrors = await execute(TSC, [], { cwd: app }).catch((error) => error.message);
    kestrel = await startKestrelServer({ data: join(folder, 'kestrel'), host: '127.0.0.1', port: 0 });
    urls.kestrel = `kestrel://127.0.0.1:${kestrel.port}`;
  });

  afterAll(async () => {
    await kestrel?.close();
    rmSync(folder, { recursive: true, force: true });
  });

  test('all of them type-check', () => {
    expect(typeErrors).toBe('');
  });

  function argumentsFor({ use, file, code }) {
    if (use === 'test') return [join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run', '--root', '.', file];
    // Only one that names a TypeScript file, to import it or to isolate it, needs a loader.
    return /\.ts['"`]/.test(code) ? ['--import', 'tsx', file] : [file.replace(/\.ts$/, '.js')];
  }

  for (const block of blocks.filter(({ use }) => use === 'run' || use === 'test')) {
    test.concurrent(`${block.place} runs on ${block.backend}`, async () => {
      await execute(process.execPath, argumentsFor(block), {
        cwd: join(folder, 'app', block.page),
        env: { ACKORD_URL: inNewNamespace(urls[block.backend]) },
        timeout: block.use === 'test' ? 170_000 : 30_000,
      });
    });
  }
});
