// Proves that the simulator's tests can fail: plants each bug in a scratch copy of the code, and runs the
// histories that CI runs until one breaks. Usage: node scripts/planted/main.js [PART OF A NAME...]
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as esbuild from 'esbuild';
import { BUGS, plant } from './bugs.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const ENTRY = `export { runCampaign } from './sim/campaign.ts'; export { ciPlans } from './test/sim/ci-plans.ts';`;

async function copyWith(bug, outfile) {
  const planter = {
    name: 'planter',
    setup(build) {
      build.onLoad({ filter: /\.ts$/ }, ({ path }) => {
        if (!bug || path !== join(ROOT, 'lib/overlay', bug.file)) return undefined;
        return { contents: plant(readFileSync(path, 'utf8'), bug), loader: 'ts' };
      });
    },
  };
  const options = { bundle: true, platform: 'node', external: ['msgpackr-extract'], logLevel: 'error' };
  await esbuild.build({
    ...options,
    stdin: { contents: ENTRY, resolveDir: ROOT },
    outfile,
    plugins: [planter],
  });
  return createRequire(import.meta.url)(outfile);
}

const words = process.argv.slice(2);
const chosen = BUGS.filter(({ name }) => words.length === 0 || words.some((word) => name.includes(word)));
if (chosen.length === 0) throw new Error('no bug has such a name');
const scratch = mkdtempSync(join(tmpdir(), 'radixrun-planted-'));
let caught = 0;
try {
  const sound = await copyWith(undefined, join(scratch, 'sound.cjs'));
  for (const [index, bug] of chosen.entries()) {
    const { runCampaign, ciPlans } = await copyWith(bug, join(scratch, `${index}.cjs`));
    const { histories, failures } = await runCampaign(ciPlans(), { maxFailures: 1 });
    const [failure] = failures;
    if (!failure) console.log(`MISSED  ${bug.name}`);
    else if ((await sound.runCampaign([failure.plan])).failures.length > 0) {
      console.log(`UNSURE  ${bug.name}: seed ${failure.plan.seed} fails without it too`);
    } else {
      console.log(
        `caught  ${bug.name}: ${failure.violation.guarantee} ${failure.violation.rule} in history ${histories}`,
      );
      caught++;
    }
  }
} finally {
  rmSync(scratch, { recursive: true });
}
console.log(`${caught} of ${chosen.length} planted bugs were caught.`);
if (caught < chosen.length) process.exitCode = 1;
