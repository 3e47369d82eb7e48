// What the supervisor does when its daemon is killed or stopped.

import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inRepository, scratchDir } from '../support/files.ts';
import { describeWith, program as installed, needs } from '../support/needs.ts';
import { isAlive, mustRun, start } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { ALONE, parentOf, stateOf, WITH_PERL, WITHOUT_PERL } from './real-machine.ts';
import { program, specOn } from './specs.ts';

/** The kernel does not hold root to a limit on processes. */
const UNUSED_UID = 61_234;

describe.each([
  ['in Perl', WITH_PERL],
  ['in Node', WITHOUT_PERL],
])('the supervisor %s', (_, tools) => {
  /** The rank leaves a child in another session, and then runs the script. */
  async function startDaemon(script: string, uid?: number) {
    const prelude = 'setsid sleep 600 & echo $$ $! "$RADIXRUN_ATTEMPT_DIR"';
    const spec = specOn([1], 1, {}, { programs: [program('sh', '-c', `${prelude}; ${script}`)] });
    const setting = JSON.stringify({ tools, spec, launch: { ...ALONE, readsStdin: true }, uid });
    const daemon = start([process.execPath, inRepository('test/jobs/lone-machine.js'), setting], {
      input: null,
    });
    const [, rank, child, folder] = await daemon.printed(/(\d+) (\d+) (.*)\n/);
    const supervisor = parentOf(parentOf(Number(rank)));
    return { daemon, supervisor, pids: [Number(rank), Number(child)], folder: dirname(dirname(folder!)) };
  }

  describeWith([needs.linux], 'of a killed daemon', () => {
    test("kills the ranks before their input ends, and removes the daemon's files", async () => {
      const ended = join(scratchDir(), 'ended');
      const locked = 'cd "$RADIXRUN_ATTEMPT_DIR"; mkdir -p a/b; chmod 0 a';
      const { daemon, supervisor, pids, folder } = await startDaemon(
        `${locked}; echo ready; read line; : >${ended}`,
      );
      await daemon.printed(/ready/);
      // However late the supervisor is, the rank is still asleep in its read when the daemon's pipes have closed.
      process.kill(supervisor, 'SIGSTOP');
      daemon.kill();
      await daemon.finished;
      await until(() => !isAlive(pids[0]!) || stateOf(pids[0]!) === 'S');
      process.kill(supervisor, 'SIGCONT');
      await until(() => ![...pids, supervisor].some(isAlive));
      expect([existsSync(ended), existsSync(folder)]).toEqual([false, false]);
    });
  });

  describeWith(
    [needs.linux, needs.root, installed('prlimit', 'util-linux')],
    'that can start no process',
    () => {
      test("stops a stopped daemon's ranks, and kills a dead one's", async () => {
        const { daemon, supervisor, pids, folder } = await startDaemon('exec sleep 600', UNUSED_UID);
        await mustRun(['prlimit', '--pid', `${supervisor}`, '--nproc=1:1'], { uid: UNUSED_UID, cwd: '/' });
        daemon.child.stdin!.write('0\n');
        await until(() => pids.every((pid) => stateOf(pid) === 'T'));
        daemon.child.stdin!.write('1000\n');
        await until(() => pids.every((pid) => stateOf(pid) === 'S'));
        daemon.kill('SIGSTOP');
        await until(() => pids.every((pid) => stateOf(pid) === 'T'));
        daemon.kill();
        await until(() => ![...pids, supervisor].some(isAlive));
        expect(existsSync(folder)).toBe(false);
      });
    },
  );
});
