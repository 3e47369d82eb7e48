// MPI's dynamic processes, with real libraries on real ssh hosts.
import { expect, test } from 'vitest';
import { newDvm } from '../dvm/dvm.ts';
import { scratchDir } from '../support/files.ts';
import { commandLine, EventFile, sortedLines } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';
import { MPICH_5, OPEN_MPI_4, OPEN_MPI_5, useCompiler } from './libraries.ts';

describeWith([needs.sshd], 'on two ssh hosts', () => {
  const net = useTestnet(2);

  for (const library of [MPICH_5, OPEN_MPI_4, OPEN_MPI_5]) {
    describeWith([library.need], library.name, () => {
      const compile = useCompiler(library);
      const program = () => compile('test/mpi/programs/dynamic.c');
      const launch = async (options: string, ...deeds: string[]) =>
        net.run(commandLine(`${library.options} ${options}`, await program(), ...deeds), { cwd: '/' });

      test('a spawn takes free slots, also on a host that had no daemon, and heeds its info keys', async () => {
        const events = new EventFile();
        const options = `-H node1:3,node2:2 -n 2 --events ${events.path}`;
        const { status, stdout, stderr } = await launch(options, 'multiple', 'node2');
        expect(status, stderr).toBe(0);
        expect(sortedLines(stdout)).toEqual([
          "child 0 of 3: program 0, 'two words', on node1 in / with -",
          "child 1 of 3: program 0, 'two words', on node2 in / with -",
          "child 2 of 3: program 1, 'placed', on node2 in /usr with a b",
          'together 5',
        ]);
        expect(
          events
            .all('rank-exit')
            .map(({ rank }) => rank)
            .sort((a, b) => a - b),
        ).toEqual([0, 1, 2, 3, 4]);
        await net.untilClean();
      });

      if (library === OPEN_MPI_4) return;
      test("a spawn that cannot start is an error, and a child's failure is the job's", async () => {
        const deeds = ['overfill', '-', 'run', '/no/such', 'fill', 'fails'];
        const { status, stdout, stderr } = await launch('-H node1:2 -n 1 --on-failure continue', ...deeds);
        expect(sortedLines(stdout)).toEqual([
          "child 0 of 1: program 0, 'fails', on node1 in / with -",
          'no spawn of 1',
          'no spawn of 2',
          'together 2',
        ]);
        expect(stderr).toContain("rank 0 could not spawn 2 ranks: the job's hosts have 1 free slot");
        expect(stderr).toContain('rank 0 could not spawn 1 rank: node1: /no/such was not found');
        expect(status).toBe(7);
      });

      test('a child that never calls MPI_Init does not hang its parent', async () => {
        const { status, stderr } = await launch('-H node1:2 -n 1', 'run', '/bin/true');
        expect(stderr).toContain('MPI cannot go on without rank 1');
        expect(status).toBe(1);
        await net.untilClean();
      });

      test('no shared memory is left when the daemon is killed', async () => {
        const events = new EventFile();
        const options = `${library.options} -H node1:2 -n 2 --events ${events.path}`;
        const job = net.start(commandLine(options, await program(), 'serve', '1'), { cwd: '/' });
        await job.printed(/^serving/);
        expect(await net.leftovers(['node1'])).toContainEqual(expect.stringContaining('node1: /dev/shm/'));
        process.kill(await events.daemonPid(1), 'SIGKILL');
        expect((await job.finished).status).toBe(123);
        await net.untilClean();
      });

      test('two jobs of a DVM find each other by a name, and connect', async () => {
        const dvm = await newDvm(net).up('-H node1:2,node2:2');
        const job = async (options: string, deed: string) =>
          dvm.startJob(`${library.options} ${options}`, `exec ${await program()} ${deed}`, {
            cwd: scratchDir(),
          });
        const server = await job('-H node1:1,node2:1', 'serve 1');
        await server.printed(/^serving/);
        expect(await (await job('-H node2:1', 'call -')).finished).toMatchObject({
          status: 0,
          stdout: 'called 3\n',
        });
        expect(await server.finished).toMatchObject({ status: 0, stdout: 'serving\nserved 3\n' });
      });
    });
  }
});
