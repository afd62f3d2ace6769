import { defineConfig } from 'vitest/config';

export default defineConfig({
  ssr: { resolve: { conditions: ['@ackord/source'] } },
  test: {
    include: ['{packages/*,conformance}/test/**/*.test.ts', 'test/**/*.test.ts', 'examples/**/*.test.ts'],
    globalSetup: 'test/servers/global-setup.ts',
    // Process isolation starts its children with these arguments, and they must find the sources too.
    execArgv: ['--conditions=@ackord/source', '--import=tsx'],
    maxWorkers: 2,
    testTimeout: 30_000,
    hookTimeout: 60_000,
  },
});
