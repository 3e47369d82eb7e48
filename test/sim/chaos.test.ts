// The short forms of `npm run chaos` and scripts/accept/kills.ts: real processes, judged by the same checker.
import { expect, test } from 'vitest';
import { ACTIVITIES } from '../../sim/history/workload.ts';
import { fixedWorkload } from '../../sim/plan/crash-points.ts';
import { inRepository } from '../support/files.ts';
import { describeWith, needs } from '../support/needs.ts';
import { start } from '../support/processes.ts';

async function script(path, ...args) {
  const { status, stdout, stderr } = await start([process.execPath, inRepository(path), ...args]).finished;
  expect(status, stdout + stderr).toBe(0);
  expect(stdout).toContain('No guarantee was broken.');
  return stdout;
}

const planOf = (...steps) =>
  JSON.stringify({ ...fixedWorkload(5, 'ack'), activities: ACTIVITIES, callsPerBurst: 20, steps });

test.each(['ack', 'ring'])('daemons are killed and rejoin under ceaseless traffic (%s)', async (strategy) => {
  expect(await script('dist/scripts/accept/kills.js', strategy, '6', '5')).toContain(`${strategy}: 6 kills`);
});

describeWith([needs.sshd], 'on test hosts', () => {
  test('a split with the root on the smaller side, and a stopped daemon on the other', async () => {
    const plan = planOf(
      { kind: 'partition', who: 'root', count: 2, timeouts: 2.5, burst: true, frames: 4 },
      { kind: 'pause', who: 'heir', timeouts: 0.1, burst: true },
    );
    expect(await script('dist/scripts/chaos/main.js', '--hosts', '--plan', plan)).toMatch(
      / 0 +closes as '(outnumbered|evicted)'/,
    );
  });
});
