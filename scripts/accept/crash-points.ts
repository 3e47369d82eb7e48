// Tries every crash point of a fixed workload, and then every second crash point after each of those.
// Usage, after `npm run build`: node scripts/accept/crash-points.js DAEMONS ack|ring [kill,crash]
import { addTally, emptyTally, runCampaign } from '../../dist/sim/campaign.js';
import { describeViolation } from '../../dist/sim/check/index.js';
import { fixedWorkload, withOneMoreDeath } from '../../dist/sim/plan/crash-points.js';
import { validatePlan } from '../../dist/sim/plan/validate.js';
import { replayCommand } from '../../dist/sim/trace/report.js';

const [size = '5', strategy = 'ack', ways = 'kill,crash'] = process.argv.slice(2);
const kinds = ways.split(',');
const base = fixedWorkload(Number(size), strategy);
validatePlan({ ...base, steps: kinds.map((kind) => ({ kind, who: 0 })) });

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
