import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';

test('mistakes do not compile, and handlers see the types that they get', () => {
  const tsc = join(import.meta.dirname, '../../../node_modules/typescript/bin/tsc');
  const run = spawnSync(process.execPath, [tsc, '-p', join(import.meta.dirname, 'types')], { encoding: 'utf8' });
  expect({ output: run.stdout + run.stderr, status: run.status }).toEqual({ output: '', status: 0 });
});
