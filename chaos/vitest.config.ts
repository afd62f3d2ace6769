import { defineConfig } from 'vitest/config';
import base from '../vitest.config.ts';

export default defineConfig({
  ...base,
  // These tests time things and start servers of their own, so they take turns.
  test: { ...base.test, include: ['chaos/**/*.test.ts'], maxWorkers: 1, reporters: ['verbose'] },
});
