// Checks model/overlay.pml exhaustively with Spin, and shows that it fails without each of its rules.
// Usage: npm run model -- [DAEMONS [VIEWS [DEATHS]]]. It needs spin and gcc.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inCheckout } from './checkout.ts';

/** Each rule, with numbers of daemons, views and deaths that are enough to miss it. */
const RULES = [
  ['TIE_BREAK', 4, 2, 4],
  ['STABLE_BASE', 4, 2, 1],
  ['MAJORITY_TO_CONFIRM', 3, 2, 3],
  ['NEWEST_LOG', 3, 2, 3],
  ['PROMISES', 3, 2, 3],
  ['VIEW_TO_FOLLOW', 3, 3, 3],
  ['LEASE_TO_EXCUSE', 3, 2, 3],
] as const;

/** Returns the number of states, or undefined if an assertion fails in one of them. */
function explore(daemons: number, views: number, deaths: number, without?: string): number | undefined {
  const cwd = mkdtempSync(join(tmpdir(), 'radixrun-model-'));
  const run = (command: string, ...args: string[]): string =>
    execFileSync(command, args, { cwd, encoding: 'utf8' });
  try {
    const definitions = [`-DN=${daemons}`, `-DVIEWS=${views}`, `-DDEATHS=${deaths}`];
    if (without) definitions.push(`-DWITHOUT_${without}`);
    run('spin', ...definitions, '-a', inCheckout('model/overlay.pml'));
    // A small search takes less time than optimising its code.
    run(
      'gcc',
      without && daemons === 3 ? '-O0' : '-O1',
      '-w',
      '-DSAFETY',
      '-DNOREDUCE',
      '-o',
      'pan',
      'pan.c',
    );
    const report = run('./pan', '-m1000000', '-w22', '-n');
    if (report.includes('pan:1: assertion violated')) return undefined;
    if (!report.includes('errors: 0') || /not completed|depth too small/.test(report))
      throw new Error(`the search did not finish:\n${report}`);
    return Number(/([\d.e+]+) states, stored/.exec(report)?.[1]);
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

const [daemons = 3, views = 3, deaths = daemons] = process.argv.slice(2).map(Number);
if (![3, 4, 5].includes(daemons) || ![views, deaths].every(Number.isInteger) || views < 1 || deaths < 0) {
  console.error('usage: npm run model -- [DAEMONS (3 to 5) [VIEWS [DEATHS]]]');
  process.exit(2);
}
const states = explore(daemons, views, deaths);
console.log(
  `daemons ${daemons}, views ${views}, deaths ${deaths}: ${states === undefined ? 'FAILED' : `all ${states} states are safe`}`,
);
if (states === undefined) process.exitCode = 1;
for (const [rule, size, length, dying] of RULES) {
  const isMissed = explore(size, length, dying, rule) === undefined;
  console.log(`without ${rule}: ${isMissed ? 'fails, as it should' : 'STILL PASSES'}`);
  if (!isMissed) process.exitCode = 1;
}
