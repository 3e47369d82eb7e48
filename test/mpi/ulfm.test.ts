// The ULFM example on real ssh hosts. scripts/accept/ulfm.sh repeats each fault.
import { expect, test } from 'vitest';
import { commandLine, EventFile, processState } from '../support/launcher.ts';
import { describeWith, needs } from '../support/needs.ts';
import { useTestnet } from '../support/testnet.ts';
import { until } from '../support/wait.ts';
import { OPEN_MPI_5, useCompiler } from './libraries.ts';

const ROUNDS = Array.from({ length: Number(process.env.ULFM_ROUNDS ?? 1) }, (_, round) => round);
const OPTIONS = `-H node1:2,node2:2,node3:2,node4:2,node5:2 -n 8 --radix 2 --with-ft ulfm --success any ${OPEN_MPI_5.options}`;
const QUICK_KEEPALIVE = '--keepalive-time 1 --keepalive-interval 500ms --keepalive-probes 4';

describeWith([needs.sshd, needs.openmpi5], 'the ULFM solver', () => {
  const net = useTestnet(5);
  const compile = useCompiler(OPEN_MPI_5);

  /** `fault` gives the number of ranks that it kills. */
  async function solveDespite(fault: (events: EventFile) => Promise<number>, options = '', mode = 'shrink') {
    const events = new EventFile();
    const solver = await compile('test/mpi/programs/held-solver.c');
    const job = net.start(
      commandLine(`${OPTIONS} ${options} --events ${events.path}`, solver, '60', '20', mode),
    );
    // One rank is held while the fault is set, so that no machine is slow enough to let the solver finish first.
    await job.printed(/^step 1 on 8 ranks/);
    const { pid: held } = await events.first('rank-start', { rank: 4 });
    await until(() => processState(held) === 'T');
    const killed = await fault(events);
    const left = mode === 'respawn' ? 8 : 8 - killed;
    process.kill(held, 'SIGCONT');

    const { status, stdout, stderr } = await job.finished;
    expect(status, stdout + stderr).toBe(0);
    expect(stdout).toMatch(new RegExp(`^sum 1018.000000, error \\S+, on ${left} ranks$`, 'm'));
    expect(events.all('rank-exit').filter((exit) => exit.status === 0)).toHaveLength(left);
    await net.untilClean();
    return events;
  }

  test.each(ROUNDS)('outlives a killed rank (round %i)', (round) =>
    solveDespite(async (events) => {
      const victims = [0, 1, 2, 3, 5, 6, 7];
      process.kill(
        (await events.first('rank-start', { rank: victims[round % victims.length] })).pid,
        'SIGKILL',
      );
      return 1;
    }),
  );

  test.each(ROUNDS)('outlives a killed daemon in the middle of the tree (round %i)', (round) =>
    solveDespite(async (events) => {
      process.kill(await events.daemonPid(1 + (round % 2)), 'SIGKILL');
      return 2;
    }),
  );

  test.each(ROUNDS)('outlives a crashed host (round %i)', (round) =>
    solveDespite(async () => {
      await net.crash(['node2', 'node4', 'node1'][round % 3]!);
      return 2;
    }, QUICK_KEEPALIVE),
  );

  test.each(ROUNDS)('respawns the ranks of a crashed host on a spare (round %i)', async (round) => {
    const crash = () => net.crash(['node1', 'node4', 'node2'][round % 3]!).then(() => 2);
    const events = await solveDespite(crash, `${QUICK_KEEPALIVE} --spares 1`, 'respawn');
    expect(events.all('rank-start').slice(8)).toMatchObject([{ host: 'node5' }, { host: 'node5' }]);
  });
});
