import { expect, test } from 'vitest';
import { checkJobHistory } from '../../sim/jobs/check/index.ts';
import { drawJobPlan } from '../../sim/jobs/plan/draw.ts';
import { runPlan } from '../../sim/plan/run.ts';
import { simplerPlans } from '../../sim/plan/shrink.ts';
import { parsePlan } from '../../sim/plan/validate.ts';
import { describeTrace, replayCommand } from '../../sim/trace/report.ts';
import { tracePlan } from '../../sim/trace/trace.ts';
import { inRepository } from '../support/files.ts';
import { run } from '../support/processes.ts';
import { CI_JOB_SEEDS } from './ci-plans.ts';
import { JOB_SCENARIOS, plansOf } from './job-scenarios.ts';

const sim = (...args) => run([process.execPath, inRepository('dist/bin/radixctl.cjs'), 'sim', ...args]);

test(`${CI_JOB_SEEDS} histories of jobs break no guarantee`, { timeout: 900_000 }, async () => {
  const soak = [process.execPath, inRepository('dist/scripts/soak.js'), '--jobs', '--workers', '1'];
  const { status, stdout, stderr } = await run([...soak, '--count', String(CI_JOB_SEEDS)]);
  expect(status, stdout + stderr).toBe(0);
  expect(stdout).toContain(`${CI_JOB_SEEDS} of ${CI_JOB_SEEDS} histories`);
});

test.each(Object.entries(JOB_SCENARIOS))('%s', async (_name, scenario) => {
  for (const plan of plansOf(scenario)) {
    const trace = await tracePlan(parsePlan(JSON.stringify(plan)), { internals: false });
    expect(trace.violations, `${describeTrace(trace)}\n${replayCommand(plan)}`).toEqual([]);
    expect(describeTrace(trace)).toMatch(/process \d+ starts/);
  }
});

test("the probing of a suspended launcher's dead machine counts towards the outage limit", async () => {
  const [plan] = plansOf({ ...JOB_SCENARIOS["a suspended launcher's machine crashes"], radix: 64 });
  const { terms, observations } = (await runPlan(plan)).history;
  const crashMs = observations.find((seen) => seen.type === 'harm' && seen.harm.kind === 'crash').atMs;
  const waitsMs = observations.filter(({ type }) => type === 'closed').map(({ atMs }) => atMs - crashMs);
  expect(waitsMs).toHaveLength(3);
  expect(Math.min(...waitsMs)).toBeGreaterThan(terms.outageMs);
  expect(Math.max(...waitsMs)).toBeLessThan(terms.outageMs + 3 * terms.timeoutMs);
});

test('a seed gives one history, and its plan and every simpler one are valid', async () => {
  for (const seed of [1, 2, 3]) {
    const plan = drawJobPlan(seed);
    const again = await runPlan(parsePlan(JSON.stringify(plan)));
    expect(again.history).toEqual((await runPlan(plan)).history);
    for (const simpler of simplerPlans(plan)) parsePlan(JSON.stringify(simpler));
    expect(replayCommand(plan)).toBe(`radixctl sim --jobs --seed ${seed}`);
  }
});

test("radixctl sim shows a job's history, from a seed or from a saved plan", async () => {
  const saved = await sim('--plan', inRepository('test/formats/plan-1-jobs.json'));
  for (const { status, stdout } of [saved, await sim('--jobs', '--seed', '1')]) {
    expect(stdout).toMatch(
      /job A is submitted[^]*starts on h[^]*client \d+ is told that job[^]*No guarantee was broken/,
    );
    expect(status).toBe(0);
  }
});

test('a plan with an unknown action is refused, with its place', () => {
  const plan = { ...drawJobPlan(1), jobs: { on: 'dvm', first: [{ kind: 'explode' }] } };
  expect(() => parsePlan(JSON.stringify(plan))).toThrow(/jobs.*first.*kind/);
});

// The planted bugs show that the other rules can fail.
test.each([
  [
    'stale-attempt',
    (seen) => (seen.what === 'started' && seen.attempt === 1 ? { ...seen, attempt: 3 } : seen),
  ],
  [
    'number-changed',
    (seen) => (seen.what === 'result' ? { ...seen, result: { ...seen.result, job: 9 } } : seen),
  ],
  ['value-lost', (seen) => (seen.what === 'passed' ? { ...seen, got: [] } : seen)],
  [
    'fence-disagrees',
    (seen) => (seen.what === 'passed' ? { ...seen, met: [seen.pid], got: [seen.pid] } : seen),
  ],
  [
    'needless-error',
    (seen) => (seen.what === 'result' ? { what: 'error', client: seen.client, message: 'oops' } : seen),
  ],
  ['copies-differ', (seen) => (seen.what === 'compared' ? { ...seen, copiesAgree: false } : seen)],
])('the checker finds %s in a history that was tampered with', async (rule, change) => {
  const sketch = {
    work: 'mpi',
    size: 2,
    timeouts: 0.1,
    onFailure: 'restart-all',
    success: 'all',
    layout: 'node',
    flaky: true,
  };
  const plan = {
    ...drawJobPlan(1, { survivors: 'majority' }),
    steps: [],
    jobs: { on: 'dvm', first: [{ kind: 'submit', sketch }] },
  };
  const { history, violations } = await runPlan(plan);
  expect(violations).toEqual([]);
  const observations = history.observations.map((each) =>
    each.type === 'job' ? { ...each, seen: change(each.seen) } : each,
  );
  expect(checkJobHistory({ ...history, observations }).map((found) => found.rule)).toContain(rule);
});
