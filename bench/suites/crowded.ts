// MPI programs on this machine with more ranks than cores, as on a laptop or in a project's tests.

import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { findProgram, RADIXRUN, run } from '../harness/commands.ts';
import { compare, expectThat, type Trial } from '../harness/comparison.ts';
import { compileForPrterun } from '../harness/mpi.ts';
import { type Suite, scaled } from './suite.ts';

const TARGETS = [{ ours: 'radixrun', peer: 'mpirun', factor: 1.1 }];
const SHARED_MEMORY_ONLY = ['--mca', 'pml', 'ob1', '--mca', 'btl', 'self,sm'];

export const crowded: Suite = {
  hosts: 0,
  async *run(effort) {
    const size = 4 * availableParallelism();
    const program = await compileForPrterun('bench/crowded.c');
    const mpirun = [join(dirname(findProgram('prterun') ?? ''), 'mpirun'), '--allow-run-as-root'];
    const works = [
      {
        title: `Ping-pong in pairs of ${size} ranks`,
        unit: 'µs',
        args: ['ping-pong', scaled(effort, 20_000)],
      },
      { title: `Allreduce of ${size} ranks`, unit: 'µs', args: ['allreduce', scaled(effort, 10_000)] },
      { title: `A whole run of ${size} ranks that reduce once`, unit: 'ms', args: ['allreduce', 1] },
    ];
    for (const { title, unit, args } of works) {
      const trial = (launcher: readonly string[]): Trial | undefined => {
        if (!program) return undefined;
        const argv = [...launcher, '--oversubscribe', ...SHARED_MEMORY_ONLY, '-n', size, program, ...args];
        return async () => {
          const { ms, stdout } = await run(argv.map(String), { limitMs: 60_000 });
          expectThat(stdout.endsWith(` of ${size}\n`), `wrong output: ${stdout}`);
          return unit === 'ms' ? ms : Number.parseFloat(stdout);
        };
      };
      const work = { title, unit, better: 'lower', targets: TARGETS } as const;
      yield await compare(work, effort, { radixrun: trial([RADIXRUN]), mpirun: trial(mpirun) });
    }
  },
};
