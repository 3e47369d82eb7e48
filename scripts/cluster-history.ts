// Tells one simulated history of a cluster, and judges it. Usage: node dist/scripts/cluster-history.js SEED
import { checked } from '../lib/validation.ts';
import { describeViolation } from '../sim/check/violation.ts';
import { tellHistory } from '../sim/cluster/history.ts';
import { drawClusterPlan } from '../sim/cluster/plan.ts';
import { runClusterPlan } from '../sim/cluster/run.ts';
import { seedSchema } from '../sim/schemas.ts';

const seed = checked('the seed', seedSchema, Number(process.argv[2]));
const { history, violations } = await runClusterPlan(drawClusterPlan(seed));
console.log([...tellHistory(history), ...violations.map(describeViolation)].join('\n'));
if (violations.length > 0) process.exitCode = 1;
else console.log('No guarantee was broken.');
