// Tries every crash point of a fixed workload, and then every second crash point after each of those.
// Usage, after `npm run build`: node dist/scripts/accept/crash-points.js DAEMONS ack|ring [kill,crash]
import * as v from '../../lib/valibot.ts';
import { checked, oneOf } from '../../lib/validation.ts';
import { addTally, emptyTally, runCampaign } from '../../sim/campaign.ts';
import { describeViolation } from '../../sim/check/index.ts';
import { fixedWorkload, withOneMoreDeath } from '../../sim/plan/crash-points.ts';
import { validatePlan } from '../../sim/plan/validate.ts';
import { replayCommand } from '../../sim/trace/report.ts';

const [size = '5', strategy = 'ack', ways = 'kill,crash'] = process.argv.slice(2);
const kinds = checked('the kinds of death', v.array(oneOf('kill', 'crash')), ways.split(','));
const base = fixedWorkload(Number(size), checked('the strategy', oneOf('ack', 'ring'), strategy));
validatePlan(base);

const total = emptyTally();
const firsts = await withOneMoreDeath(base, kinds);
for (const [index, first] of firsts.entries()) {
  const tally = await runCampaign([first, ...(await withOneMoreDeath(first, kinds))]);
  addTally(total, tally);
  for (const { plan, violation } of tally.failures.slice(0, 1)) {
    console.log(`${describeViolation(violation)}\n  ${replayCommand(plan)}`);
  }
  if (index % 50 === 49)
    console.error(`${index + 1} of ${firsts.length} first deaths, ${total.histories} histories`);
}
console.log(
  `${size} daemons, ${strategy}, ${ways}: ${total.histories} histories, ${total.failures.length} failed`,
);
if (total.failures.length > 0) process.exitCode = 1;
