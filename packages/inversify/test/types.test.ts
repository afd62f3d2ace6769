import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';

test.each([
  ['standard decorators', 'types'],
  ['experimentalDecorators', 'decorated'],
])('mistakes in handler classes and in a configuration do not compile, under %s', (_, project) => {
  const tsc = join(import.meta.dirname, '../../../node_modules/typescript/bin/tsc');
  const run = spawnSync(process.execPath, [tsc, '-p', join(import.meta.dirname, project)], { encoding: 'utf8' });
  expect({ output: run.stdout + run.stderr, status: run.status }).toEqual({ output: '', status: 0 });
});
