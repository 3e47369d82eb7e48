// The libraries of PMI-2 and PMIx, called as MPI libraries that CI does not have call them.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readCpus } from '../../daemon/jobs/describe.ts';
import { inRepository, scratchDir } from '../support/files.ts';
import { commandLine, sortedLines } from '../support/launcher.ts';
import { describeWith, file, MPICH5_PREFIX, needs, OPENMPI5_PREFIX, program } from '../support/needs.ts';
import { mustRun, run } from '../support/processes.ts';
import { OPEN_MPI_4, OPEN_MPI_5, useCompiler } from './libraries.ts';

async function compile(name: string, ...flags: string[]) {
  const path = join(scratchDir(), name);
  await mustRun(['gcc', inRepository(`test/mpi/programs/${name}.c`), '-o', path, ...flags]);
  return path;
}

async function linesOf(options: string, ...command: string[]) {
  const { status, stdout, stderr } = await run(commandLine(options, ...command));
  expect(status, stdout + stderr).toBe(0);
  return sortedLines(stdout);
}

describeWith([file('/usr/include/slurm/pmi2.h', 'libpmi2-0-dev')], "Slurm's PMI-2 library", () => {
  test('works on descriptor 3, twice in a script, and spawns', async () => {
    const client = await compile('pmi2-client', '-lpmi2');
    const lines = [
      '0 of 4: (vector,(0,2,2)) a;b=1 port r0 r3<0>r1',
      '1 of 4: (vector,(0,2,2)) a;b=2 port r0 r0<1>r2',
      '2 of 4: (vector,(0,2,2)) a;b=3 port r2 r1<2>r3',
      '3 of 4: (vector,(0,2,2)) a;b=0 port r2 r2<3>r0',
    ];
    expect(await linesOf('--local-hosts 2:2', client)).toEqual(lines);
    expect(await linesOf('-n 1 --oversubscribe', client, 'spawn')).toEqual(
      [0, 1].map((rank) => `child ${rank} of 2 with a;b`),
    );
    expect(await linesOf('--local-hosts 2:2', 'sh', '-c', '"$0" && "$0"', client)).toEqual(
      [...lines, ...lines].sort(),
    );
  });
});

describeWith([program('pkg-config', 'pkgconf'), needs.openmpi4, needs.openmpi5, needs.mpich5], 'PMIx', () => {
  test('4, 5 and 6 give the nodes and their ranks, and 6 the local context ids of a group', async () => {
    const flags = execFileSync('pkg-config', ['--cflags', '--libs', 'pmix'], { encoding: 'utf8' });
    const client = await compile('pmix-client', ...flags.trim().split(' '));
    const expected = (more = '') =>
      [0, 1, 2].map((rank) => `${rank}: (vector,(0,2,1)) local1:0:2 local2:1 first second${more}`);
    const options = '--local-hosts 2:2 -n 3 --map-by node';
    const from = (prefix: string) => `${options} -x LD_LIBRARY_PATH=${prefix}/lib`;
    expect(await linesOf(options, client)).toEqual(expected());
    expect(await linesOf(from(OPENMPI5_PREFIX), client)).toEqual(expected());
    expect(await linesOf(from(MPICH5_PREFIX), client, 'group')).toEqual(expected(' id 40'));
  });
});

const [first, ...others] = readCpus();
const twoCores = () =>
  others.find(({ core }) => core !== first!.core)?.numa === first?.numa && first
    ? undefined
    : 'two cores on one NUMA node';

for (const library of [OPEN_MPI_4, OPEN_MPI_5]) {
  describeWith([library.need, twoCores], library.name, () => {
    const compileMpi = useCompiler(library);

    test('ranks on two cores of one socket share the socket and not a core', async () => {
      const options = `-n 2 --map-by core --bind-to core --mca btl_tcp_if_include lo ${library.options}`;
      const lines = await linesOf(options, await compileMpi('test/mpi/programs/locality.c'));
      expect(lines).toEqual(expect.arrayContaining(['core 1', 'numa 2', 'socket 2']));
    });
  });
}
