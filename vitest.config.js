import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    maxWorkers: 2,
    // These only end a hung test. No test passes or fails by its speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
