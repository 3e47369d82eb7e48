// Proves that this build and another one, such as the last release, work together as real processes, or
// refuse each other cleanly if they have no version of the protocol in common.
// Usage, after `npm run build` in both: node dist/scripts/accept/mixed-builds/main.js OTHER_CHECKOUT
import { inCheckout } from '../../checkout.ts';
import { type BuildPair, readBuild } from './build.ts';
import { tryDvm } from './dvm.ts';
import { tryOverlay } from './overlay.ts';
import { isRefused, tryStop } from './refusal.ts';

const [otherPath, surplus] = process.argv.slice(2);
if (otherPath === undefined || surplus !== undefined) {
  console.error('usage: node dist/scripts/accept/mixed-builds/main.js OTHER_CHECKOUT');
  process.exit(2);
}

const ours = readBuild('this build', inCheckout('.'));
const theirs = readBuild('the other build', otherPath);
const pairs: BuildPair[] = [
  [ours, theirs],
  [theirs, ours],
];

let failures = 0;
function report(trial: string, problems: readonly string[]): void {
  console.log([`${problems.length === 0 ? 'ok    ' : 'FAILED'}  ${trial}`, ...problems].join('\n'));
  if (problems.length > 0) failures++;
}

for (const pair of pairs) {
  const [first, second] = pair;
  if (await isRefused(pair)) {
    report(`${first.name} refuses ${second.name}, whose radixctl still stops its DVM`, tryStop(pair));
    continue;
  }
  for (const strategy of ['ack', 'ring'] as const) {
    const { summary, problems } = await tryOverlay(pair, strategy);
    report(`an overlay founded by ${first.name}, ${strategy}: ${summary}`, problems);
  }
  report(`a DVM of ${first.name}, with the commands of ${second.name}`, tryDvm(pair));
}
console.log(failures === 0 ? 'All trials passed.' : `${failures} trials failed.`);
if (failures > 0) process.exitCode = 1;
