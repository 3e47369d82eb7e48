import { defineConfig } from 'vitest/config';
import { BUILT, builtModules } from './test/support/built-modules.js';
import { LongFilesFirst } from './test/support/sequencer.js';

// These certificates would triple the time that each of thousands of Node processes takes to start. Only the
// package's installation needs them.
process.env.INSTALL_CA_CERTS ??= process.env.NODE_EXTRA_CA_CERTS ?? '';
delete process.env.NODE_EXTRA_CA_CERTS;

export default defineConfig({
  plugins: [builtModules],
  test: {
    include: ['test/**/*.test.ts'],
    server: { deps: { external: [BUILT] } },
    // Nearly all that a simulated history allocates dies with it, so a large young generation saves time.
    execArgv: ['--max-semi-space-size=64'],
    // The long files mostly wait for timeouts, so it takes this many to keep two cores busy.
    maxWorkers: 6,
    sequence: { sequencer: LongFilesFirst },
    // These only end a hung test. No test passes or fails by its speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
