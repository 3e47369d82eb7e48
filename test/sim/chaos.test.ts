// The short forms of `npm run chaos` and scripts/accept/kills.ts: real processes, judged by the same checker.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ACTIVITIES } from '../../sim/history/workload.ts';
import { fixedWorkload } from '../../sim/plan/crash-points.ts';
import { inRepository, scratchDir } from '../support/files.ts';
import { describeWith, needs } from '../support/needs.ts';
import { run } from '../support/processes.ts';
import { JOB_SCENARIOS } from './job-scenarios.ts';

async function script(path, ...args) {
  const { status, stdout, stderr } = await run([process.execPath, inRepository(path), ...args]);
  expect(status, stdout + stderr).toBe(0);
  expect(stdout).toContain('No guarantee was broken.');
  return stdout;
}

const planOf = (...steps) =>
  JSON.stringify({ ...fixedWorkload(5, 'ack'), activities: ACTIVITIES, callsPerBurst: 20, steps });

test.each(['ack', 'ring'])('daemons are killed and rejoin under ceaseless traffic (%s)', async (strategy) => {
  expect(await script('dist/scripts/accept/kills.js', strategy, '6', '5')).toContain(`${strategy}: 6 kills`);
});

test("a run ends at once, and says so, when a daemon's process ends by itself", async () => {
  const dir = scratchDir();
  const crash = join(dir, 'crash.cjs');
  writeFileSync(crash, "if (process.argv[1]?.endsWith('daemon.cjs')) process.exit(3);");
  const command = [process.execPath, inRepository('dist/scripts/accept/kills.js'), 'ack', '6', '5'];
  const { status, stdout } = await run(command, { env: { TMPDIR: dir, NODE_OPTIONS: `--require ${crash}` } });
  expect(stdout).toMatch(/breakdown: the process of life \d+ ended with 3/);
  expect(status).toBe(1);
});

describeWith([needs.sshd], 'on test hosts', () => {
  test('a root that is cut off takes a job, with real ranks and clients', async () => {
    const plan = JSON.stringify(JOB_SCENARIOS['a root that is cut off takes a job']);
    expect(await script('dist/scripts/chaos/main.js', '--hosts', '--plan', plan)).toMatch(
      /is told that job \d+ has succeeded/,
    );
  });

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
