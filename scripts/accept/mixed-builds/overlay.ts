// One overlay of both builds. Its daemons send, xcast, fence, form groups and fetch values without pause, while
// the root is killed again and again. The simulator's checker judges what they saw.
import { KEEPALIVE_PROFILES } from '../../../lib/overlay/link/keepalive.ts';
import { describeViolation } from '../../../sim/check/index.ts';
import type { Life, Observation } from '../../../sim/history/observation.ts';
import { ACTIVITIES } from '../../../sim/history/workload.ts';
import { fixedWorkload } from '../../../sim/plan/crash-points.ts';
import type { Plan } from '../../../sim/plan/plan.ts';
import type { PlanRunner } from '../../../sim/plan/runner.ts';
import { runOnProcesses } from '../../chaos/real-testbed.ts';
import type { BuildPair } from './build.ts';

const SIZE = 6;
/** An heir is often of the dead root's own build, so it takes a few kills to see a takeover in each direction. */
const MAX_ROOT_KILLS = 12;
/** How much traffic to let pass before each fault. */
const FRAMES_BEFORE_FAULT = 400;

/** The daemons take the two builds in turn, in the order of their starts. */
function sideOf(life: Life): 0 | 1 {
  return life % 2 === 0 ? 0 : 1;
}

/** Returns the sides whose root was succeeded by a daemon of the other side. */
async function killRoots(runner: PlanRunner): Promise<Set<number>> {
  const succeeded = new Set<number>();
  for (let kills = 0; succeeded.size < 2 && kills < MAX_ROOT_KILLS; kills++) {
    const before = runner.daemons.root;
    await runner.runStep({ kind: 'kill', who: 'root', frames: FRAMES_BEFORE_FAULT });
    await runner.settle();
    const after = runner.daemons.root;
    if (!before || !after) break;
    if (sideOf(before.life) !== sideOf(after.life)) succeeded.add(sideOf(before.life));
    await runner.runStep({ kind: 'rejoin', who: 0, sameHost: false });
    await runner.settle();
  }
  return succeeded;
}

/** Counts what a daemon of this side got from the other side. */
function countCrossings(observations: readonly Observation[], side: number): Record<string, number> {
  const counts = { send: 0, xcast: 0, fence: 0, get: 0 };
  const isForeign = (life: Life | undefined): boolean => life !== undefined && sideOf(life) !== side;
  for (const seen of observations) {
    if (!('life' in seen) || isForeign(seen.life)) continue;
    if (seen.type === 'message' && isForeign(seen.sender)) counts[seen.info.kind]++;
    if (seen.type !== 'settled') continue;
    if (seen.outcome.data?.some(([, { life }]) => isForeign(life))) counts.fence++;
    if (isForeign(seen.outcome.owner)) counts.get++;
  }
  return counts;
}

export async function tryOverlay(
  builds: BuildPair,
  strategy: Plan['strategy'],
): Promise<{ summary: string; problems: string[] }> {
  const plan = {
    ...fixedWorkload(SIZE, strategy),
    keepalive: KEEPALIVE_PROFILES.default,
    activities: ACTIVITIES,
  };
  let succeeded = new Set<number>();
  const { history, violations, dir } = await runOnProcesses(plan, {
    ceaseless: true,
    libraryOf: (life) => builds[sideOf(life)].library,
    async script(runner) {
      await runner.startOverlay();
      succeeded = await killRoots(runner);
      await runner.runStep({ kind: 'leave', who: 'root', frames: FRAMES_BEFORE_FAULT });
      await runner.finish();
    },
  });

  const problems = violations.map(describeViolation);
  if (problems.length > 0) problems.push(`The daemons' logs are in ${dir}`);
  const crossings = builds.map(({ name }, side) => {
    const counts = Object.entries(countCrossings(history.observations, side));
    if (!succeeded.has(side))
      problems.push(`No root of ${name} was succeeded by a daemon of its counterpart.`);
    for (const [kind, count] of counts) if (count === 0) problems.push(`No ${kind} crossed over to ${name}.`);
    return `${counts.map(([kind, count]) => `${count} ${kind}s`).join(', ')} crossed to ${name}`;
  });
  const kills = history.observations.filter(({ type }) => type === 'harm').length;
  return { summary: [`${kills} roots killed`, ...crossings].join('; '), problems };
}
