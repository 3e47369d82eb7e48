import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Most tests wait for processes, so this many suit two cores.
    maxWorkers: 4,
    // These only end a hung test. No test passes or fails by its speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
