// Proves that the simulator's tests can fail. It plants each bug in a scratch copy of the code, and runs the
// histories that CI runs until one breaks a guarantee. Usage: npm run planted -- [PART OF A NAME...]
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as esbuild from 'esbuild';
import type { Tally } from '../../sim/campaign.ts';
import { inCheckout } from '../checkout.ts';
import { plant } from './bugs.ts';
import { PLANTED, type Planted } from './planted.ts';

const ENTRY = `export { runCampaign } from './sim/campaign.ts';
export { runClusterCampaign } from './sim/cluster/run.ts';
export { runTunnelCampaign } from './sim/tunnel/run.ts';
export * from './test/sim/ci-plans.ts';`;

interface SeededPlan {
  readonly seed: number;
}

type Campaign = (
  plans: Iterable<SeededPlan>,
  options?: { maxFailures: number },
) => Promise<Tally<SeededPlan>>;

const RUNNERS = {
  ciPlans: 'runCampaign',
  ciJobPlans: 'runCampaign',
  ciClusterPlans: 'runClusterCampaign',
  ciTunnelPlans: 'runTunnelCampaign',
} as const;

type Copy = Record<(typeof RUNNERS)[Planted['plans']], Campaign> &
  Record<Planted['plans'], () => Iterable<SeededPlan>>;

async function copyWith(bug: Planted | undefined, outfile: string): Promise<Copy> {
  const planter: esbuild.Plugin = {
    name: 'planter',
    setup(build) {
      build.onLoad({ filter: /\.ts$/ }, ({ path }) => {
        if (!bug || path !== inCheckout(bug.path)) return undefined;
        return { contents: plant(readFileSync(path, 'utf8'), bug), loader: 'ts' };
      });
    },
  };
  await esbuild.build({
    bundle: true,
    platform: 'node',
    external: ['msgpackr-extract'],
    logLevel: 'error',
    stdin: { contents: ENTRY, resolveDir: inCheckout('') },
    outfile,
    plugins: [planter],
  });
  return createRequire(import.meta.url)(outfile) as Copy;
}

/** A bug counts as caught only if the history that shows it passes without it. */
async function isCaught(bug: Planted, planted: Copy, sound: Copy): Promise<boolean> {
  const run = RUNNERS[bug.plans];
  const { histories, failures } = await planted[run](planted[bug.plans](), { maxFailures: 1 });
  const [failure] = failures;
  if (!failure) {
    console.log(`MISSED  ${bug.name}`);
    return false;
  }
  if ((await sound[run]([failure.plan])).failures.length > 0) {
    console.log(`UNSURE  ${bug.name}: seed ${failure.plan.seed} fails without it too`);
    return false;
  }
  const { guarantee, rule } = failure.violation;
  console.log(`caught  ${bug.name}: ${guarantee} ${rule} in history ${histories}`);
  return true;
}

const words = process.argv.slice(2);
const chosen = PLANTED.filter(({ name }) => words.length === 0 || words.some((word) => name.includes(word)));
if (chosen.length === 0) throw new Error('no bug has such a name');
const scratch = mkdtempSync(join(tmpdir(), 'radixrun-planted-'));
let caught = 0;
try {
  const sound = await copyWith(undefined, join(scratch, 'sound.cjs'));
  for (const [index, bug] of chosen.entries()) {
    if (await isCaught(bug, await copyWith(bug, join(scratch, `${index}.cjs`)), sound)) caught++;
  }
} finally {
  rmSync(scratch, { recursive: true });
}
console.log(`${caught} of ${chosen.length} planted bugs were caught.`);
if (caught < chosen.length) process.exitCode = 1;
