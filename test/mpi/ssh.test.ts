// Unmodified MPI programs on real ssh hosts.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scratchDir } from '../support/files.ts';
import { commandLine, folderWith, sortedLines } from '../support/launcher.ts';
import { describeWith, needs, program } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';
import { LIBRARIES, MPICH, OPEN_MPI_4, OPEN_MPI_5, useCompiler } from './libraries.ts';

const HOSTS = 'node1:4,node2:4,node3:4,node4:4';
const HPCC_INPUT = '/usr/share/doc/hpcc/examples/_hpccinf.txt';

const bySlot = (rank: number) => Math.floor(rank / 4);
const byNode = (rank: number) => rank % 4;
const total = (numbers: number[]) => numbers.reduce((sum, each) => sum + each, 0);

/** What patterns.c must print. The first `firstProgram` ranks run program 0. */
function expectedPatterns(size: number, nodeOf: (rank: number) => number, firstProgram = size) {
  const ranks = Array.from({ length: size }, (_, rank) => rank);
  return ranks.map((rank) => {
    const half = ranks.filter((peer) => peer % 2 === rank % 2);
    return {
      rank,
      size,
      host: `node${nodeOf(rank) + 1}`,
      program: rank < firstProgram ? 0 : 1,
      nodeSize: ranks.filter((peer) => nodeOf(peer) === nodeOf(rank)).length,
      sum: total(ranks.map((peer) => (peer + 1) ** 2)),
      left: (rank || size) ** 2,
      halfRank: half.filter((peer) => peer > rank).length,
      halfSum: total(half),
      all: ranks.map((peer) => 100 * peer + rank),
    };
  });
}

const IN_ALL = ['universe', 'windows', 'files', 'intercomm', 'names'];
const FEATURES = new Map([
  [MPICH, { works: [...IN_ALL, 'sessions', 'psets'], options: '' }],
  // Debian turns off the one component that serves windows over TCP.
  [OPEN_MPI_4, { works: IN_ALL, options: '--mca osc pt2pt' }],
  [OPEN_MPI_5, { works: [...IN_ALL, 'sessions', 'psets'], options: '' }],
]);

describeWith([needs.sshd], 'on four ssh hosts', () => {
  const net = useTestnet(4);

  for (const library of LIBRARIES) {
    describeWith([library.need], library.name, () => {
      const compile = useCompiler(library);

      async function patterns(options: string, second?: number) {
        const path = await compile('test/mpi/programs/patterns.c');
        const more = second ? [':', '-n', String(second), path] : [];
        const { status, stdout, stderr } = await net.run(
          commandLine(`-H ${HOSTS} ${options}`, path, ...more),
        );
        expect(status, stderr).toBe(0);
        const lines = sortedLines(stdout).map((line) => JSON.parse(line));
        return lines.sort((a, b) => a.rank - b.rank);
      }

      test('one rank, with no option for MPI', async () => {
        expect(await patterns('-n 1')).toEqual(expectedPatterns(1, bySlot));
      });

      test('2 ranks by slot', async () => {
        expect(await patterns(`${library.options} -n 2`)).toEqual(expectedPatterns(2, bySlot));
      });

      test.each([2, 8])('%i ranks by node', async (size) => {
        const options = `${library.options} --radix 2 --map-by node -n ${size}`;
        expect(await patterns(options)).toEqual(expectedPatterns(size, byNode));
      });

      test.each([
        [1, 1],
        [6, 10],
      ])('MPMD with %i and %i ranks, by slot', async (first, second) => {
        const found = await patterns(`${library.options} -n ${first}`, second);
        expect(found).toEqual(expectedPatterns(first + second, bySlot, first));
        await net.untilClean();
      });

      test('the features that the manual lists work', async () => {
        const { works, options } = FEATURES.get(library)!;
        const path = await compile('test/mpi/programs/features.c');
        const line = commandLine(`-H node1:2,node2:1 ${library.options} ${options}`, path, ...works);
        const { status, stdout, stderr } = await net.run(line, { cwd: scratchDir() });
        expect(status, stderr).toBe(0);
        expect(stdout).toBe(works.map((name) => `${name} works\n`).join(''));
      });

      if (library === OPEN_MPI_4) return;
      test('a session needs no MPI_Init', async () => {
        const path = await compile('test/mpi/programs/features.c');
        const line = commandLine(`-H node1:2,node2:1 ${library.options}`, path, 'without-init', '3');
        expect(await net.run(line)).toMatchObject({ status: 0 });
      });
    });
  }

  describeWith([program('hpcc', 'hpcc'), program('mpirun.openmpi', 'openmpi-bin')], 'HPC Challenge', () => {
    /** The lines of its summary that do not depend on speed. */
    async function results(launch: string[]) {
      const input = readFileSync(HPCC_INPUT, 'utf8').replace(/^1000( +Ns)/m, '200$1');
      const cwd = folderWith({ 'hpccinf.txt': input });
      const { status, stderr } = await net.run(launch, { cwd });
      expect(status, stderr).toBe(0);
      const exact =
        /^(?:Success|CommWorldProcs|HPL_(?:N|\w*norm\w*)|PTRANS_residual|MPIFFT_maxErr|MPIRandomAccess_(?:LCG_)?Errors)=.*/gm;
      return readFileSync(`${cwd}/hpccoutf.txt`, 'utf8').match(exact);
    }

    test('gives the same results as under mpirun', async () => {
      const options = `-H node1:1,node2:1,node3:1,node4:1 ${OPEN_MPI_4.options}`;
      const ours = await results(commandLine(options, 'hpcc'));
      expect(ours).toEqual(
        expect.arrayContaining(['Success=1', 'CommWorldProcs=4', expect.stringMatching(/^HPL_RnormI=/)]),
      );
      expect(ours).toEqual(
        await results(['mpirun.openmpi', '--allow-run-as-root', ...options.split(' '), 'hpcc']),
      );
    });
  });
});
