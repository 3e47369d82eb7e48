// The placement of later attempts, on real local daemons.

import { availableParallelism } from 'node:os';
import { expect, test } from 'vitest';
import { newDvm } from '../dvm/dvm.ts';
import { commandLine, EventFile, folderWith, sortedLines } from '../support/launcher.ts';
import { run, start } from '../support/processes.ts';

const CPUS = "$(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)";
/** The first attempt waits to be stopped, and the next says where it is. */
const secondTime = (where = '') =>
  `[ $RADIXRUN_ATTEMPT = 1 ] && { echo ready >&2; exec sleep 600; }; echo $RADIXRUN_RANK@$RADIXRUN_HOST ${where}`;
const binds = process.platform === 'linux' && availableParallelism() > 1;

/** Preempts local1 once rank 0 runs there, so that it must move. */
async function afterPreemption(options: string, words: string[], cwd?: string) {
  const events = new EventFile();
  const job = start(
    commandLine(
      `--events ${events.path} --on-failure restart-all --merge-stderr-to-stdout ${options}`,
      ...words,
    ),
    { cwd },
  );
  await job.printed(/ready/);
  process.kill(await events.daemonPid(1), 'SIGTERM');
  const { status, stdout } = await job.finished;
  return [status, sortedLines(stdout).filter((line) => line !== 'ready')];
}

test("a rank passes over another program's free slot", async () => {
  const script = ['sh', '-c', secondTime()];
  const words = [...script, ':', '-n', '1', '--host', 'local2:2', ...script];
  expect(await afterPreemption('--local-hosts 3:2 -n 1 --host local1,local3', words)).toEqual([
    0,
    ['0@local3', '1@local2'],
  ]);
});

test.runIf(binds)('a rank of a rankfile is bound to its core on a spare', async () => {
  const cwd = folderWith({ ranks: 'rank 0=local1 slot=1\n' });
  const words = ['sh', '-c', secondTime(CPUS)];
  const direct = await run(commandLine('--local-hosts 1 --rankfile ranks sh -c', `echo ${CPUS}`), { cwd });
  expect(await afterPreemption('--local-hosts 3 --spares 1 --rankfile ranks', words, cwd)).toEqual([
    0,
    [`0@local3 ${direct.stdout.trim()}`],
  ]);
});

test.runIf(binds)('a task is bound as the rank in its slot would be', async () => {
  const cwd = folderWith({ tasks: `echo ${CPUS}\n`.repeat(3) });
  const direct = await run(commandLine('--local-hosts 1 --bind-to core sh -c', `echo ${CPUS}`));
  const { stdout } = await run(commandLine('--local-hosts 1 --bind-to core --tasks tasks'), { cwd });
  expect(sortedLines(stdout).map((line) => line.split(/\s/).at(-1))).toEqual(
    Array(3).fill(direct.stdout.trim()),
  );
});

test('on a DVM, a detached job with -N 1 still has one rank on each host after a restart', async () => {
  const dvm = await newDvm().up('--local-hosts 3:4');
  const job = await dvm.detach('-N 1 -n 2 --on-failure restart-all', secondTime());
  await dvm.untilStatus(({ jobs }) => jobs[0].runningRanks === 2);
  await dvm.ctl('shrink local2 --now');
  expect(sortedLines((await dvm.ctl(`attach ${job}`)).stdout)).toEqual(['0@local1', '1@local3']);
});
