import { writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findProgram, RADIXRUN, run, scratch } from '../harness/commands.ts';
import { compare, type Trial } from '../harness/comparison.ts';
import { expectHosts, PROGRAM } from './launch.ts';
import type { Suite } from './suite.ts';

/** The least that a launcher in Node does: it starts the two processes, and passes their output on. */
const BARE_NODE = `#!/usr/bin/env node
const { spawn } = require('node:child_process');
for (const rank of [0, 1]) spawn('${PROGRAM}').stdout.pipe(process.stdout);
`;

function trial(argv: readonly string[]): Trial {
  return async () => {
    const { ms, stdout } = await run(argv, { limitMs: 5000 });
    expectHosts(stdout, [hostname(), hostname()]);
    // What still cleans up must not count against the next contestant.
    await sleep(20);
    return ms;
  };
}

export const local: Suite = {
  hosts: 0,
  async *run(effort) {
    const bareNode = join(scratch(), 'bare.cjs');
    writeFileSync(bareNode, BARE_NODE, { mode: 0o755 });
    const prterun = findProgram('prterun');
    const targets = [{ ours: 'radixrun', peer: 'a bare Node', factor: 2 }];
    yield await compare(
      { title: 'Two ranks on this machine', unit: 'ms', better: 'lower', targets },
      { rounds: 5 * effort.rounds },
      {
        radixrun: trial([RADIXRUN, '-n', '2', PROGRAM]),
        'a bare Node': trial([bareNode]),
        prterun: prterun
          ? trial([prterun, '--allow-run-as-root', '--map-by', ':oversubscribe', '-n', '2', PROGRAM])
          : undefined,
      },
    );
  },
};
