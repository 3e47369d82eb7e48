import { expect, test } from 'vitest';
import { tellHistory } from '../../sim/cluster/history.ts';
import { drawClusterPlan } from '../../sim/cluster/plan.ts';
import { runClusterCampaign, runClusterPlan } from '../../sim/cluster/run.ts';
import { ciClusterPlans } from '../sim/ci-plans.ts';

test('histories of a replicated service break no guarantee', { timeout: 600_000 }, async () => {
  const { failures, kills } = await runClusterCampaign(ciClusterPlans());
  expect(failures.map(({ plan, violation }) => ({ seed: plan.seed, ...violation }))).toEqual([]);
  expect(kills).toBeGreaterThan(30);
});

test('a seed gives one history', async () => {
  const tell = async () => tellHistory((await runClusterPlan(drawClusterPlan(495))).history);
  const story = await tell();
  expect(story.join('\n')).toContain('leads with token');
  expect(await tell()).toEqual(story);
});
