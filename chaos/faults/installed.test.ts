import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { borrowDependencies, buildCopy, execute, ROOT, scratchFolder } from '../../test/support/checkout.ts';

const TEST = `
import { describeFaults } from 'ackord/conformance';
import { afterAll } from 'vitest';
import { startRedis } from './servers/redis.ts';

const store = await startRedis({ args: ['--appendfsync', 'always'] });
afterAll(() => store.stop());
describeFaults(
  {
    name: 'mine',
    capabilities: ['lapses'],
    store,
    urlFor: (port) => 'mine://127.0.0.1:' + port,
    adapterModule: new URL('./adapter.mjs', import.meta.url),
  },
  { only: 'quick' },
);`;
const ADAPTER = `
import { redis } from 'ackord/redis';
export default (url) => redis(url.replace('mine:', 'redis:'));`;

test("describeFaults runs from the built package, on an author's own adapter", { timeout: 400_000 }, async () => {
  const folder = scratchFolder('faults');
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [copy, app] = [join(folder, 'checkout'), join(folder, 'app')];
  await buildCopy(copy);
  for (const part of ['dist', 'package.json'])
    cpSync(join(copy, part), join(app, 'node_modules/ackord', part), { recursive: true });
  rmSync(copy, { recursive: true });
  borrowDependencies(app);
  cpSync(join(ROOT, 'test/servers'), join(app, 'servers'), { recursive: true });
  const files = { 'package.json': '{ "type": "module" }', 'mine.test.js': TEST, 'adapter.mjs': ADAPTER };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(app, name), text);
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', 'mine.test.js'];
  expect(await execute(process.execPath, vitest, { cwd: app, timeout: 240_000 })).toMatch(/Tests +7 passed/);
});
