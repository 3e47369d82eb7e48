import { expect, test } from 'vitest';
import { runTunnelCampaign } from '../../sim/tunnel/run.ts';
import { ciTunnelPlans } from './ci-plans.ts';

test('links inside ssh lose no host and no message to a broken connection, and prove each kill', async () => {
  const { failures, harms } = await runTunnelCampaign(ciTunnelPlans());
  expect(failures).toEqual([]);
  expect(Object.keys(harms).sort()).toEqual(['kill', 'outage', 'ssh-cut', 'ssh-reset', 'ssh-wedged']);
});
