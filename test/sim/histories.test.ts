import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MARKS } from '../../lib/marks.ts';
import { runCampaign } from '../../sim/campaign.ts';
import { faultPlans } from '../../sim/plan/arbitrary.ts';
import { fixedWorkload, withOneMoreDeath } from '../../sim/plan/crash-points.ts';
import { runPlan } from '../../sim/plan/run.ts';
import { parsePlan } from '../../sim/plan/validate.ts';
import { describeTrace, replayCommand } from '../../sim/trace/report.ts';
import { tracePlan } from '../../sim/trace/trace.ts';
import { inRepository } from '../support/files.ts';
import { run } from '../support/processes.ts';
import aimed from './aimed-plans.json' with { type: 'json' };
import { CI_SEEDS } from './ci-plans.ts';
import keptJobs from './kept-job-plans.json' with { type: 'json' };
import kept from './kept-plans.json' with { type: 'json' };

test(`${CI_SEEDS} histories break no guarantee, and reach every recovery branch that no scenario aims at`, {
  timeout: 900_000,
}, async () => {
  const soak = [
    process.execPath,
    inRepository('dist/scripts/soak.js'),
    '--count',
    String(CI_SEEDS),
    '--workers',
    '2',
  ];
  const { status, stdout, stderr } = await run(soak);
  expect(status, stdout + stderr).toBe(0);
  expect(stdout).toContain(`${CI_SEEDS} of ${CI_SEEDS} histories`);
  const scenarios = readFileSync(inRepository('test/sim/scenarios.test.ts'), 'utf8');
  const isAimedAt = (mark) => scenarios.includes(`reach('${mark}')`);
  expect(stdout).toMatch(/Marks: \d+ of/);
  expect(MARKS.filter((mark) => stdout.includes(`, not ${mark}`) && !isAimedAt(mark))).toEqual([]);
  expect(Number(/(\d+) kills,/.exec(stdout)[1])).toBeGreaterThan(3 * CI_SEEDS);
});

test('daemons can be killed under traffic', () =>
  fc.assert(
    fc.asyncProperty(faultPlans({ faults: ['kill', 'crash', 'rejoin'] }), async (plan) => {
      const trace = await tracePlan(plan, { internals: false });
      expect(trace.violations, `${describeTrace(trace)}\n${replayCommand(plan)}`).toEqual([]);
    }),
    { seed: 1, numRuns: 40 },
  ));

test.each([
  ...[...kept, ...keptJobs].map(({ found, plan }) => [found, plan]),
  ...aimed.map(({ aim, plan }) => [aim, plan]),
])('%s', async (_title, plan) => {
  const trace = await tracePlan(parsePlan(JSON.stringify(plan)), { internals: false });
  expect(trace.violations, describeTrace(trace)).toEqual([]);
});

test('the fixed workload sends to another daemon, xcasts and fences before its first burst is over', async () => {
  for (const size of [2, 3, 4, 5]) {
    const steps = [{ kind: 'drift', rate: 1, who: 0, waitTimeouts: 1 }];
    const { observations } = (await runPlan({ ...fixedWorkload(size, 'ack'), steps })).history;
    const early = observations.slice(
      0,
      observations.findIndex(({ type }) => type === 'harm'),
    );
    const ops = early.flatMap(({ call, life }) => (call && call.to !== life ? call.op : []));
    expect(new Set(ops)).toEqual(new Set(['join', 'send', 'xcast', 'fence']));
  }
});

// scripts/accept/crash-points.ts goes on to five daemons and a second death.
test.each(['ack', 'ring'] as const)('three daemons survive a death at every point (%s)', async (strategy) => {
  const plans = await withOneMoreDeath(fixedWorkload(3, strategy), ['kill', 'crash']);
  const { failures, kills } = await runCampaign(plans);
  expect(failures).toEqual([]);
  expect(kills).toBe(plans.length);
  expect(kills).toBeGreaterThan(60);
});
