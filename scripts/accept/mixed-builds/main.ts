// Proves that this build and another one, such as the last release, work together as real processes.
// Usage, after `npm run build` in both: node dist/scripts/accept/mixed-builds/main.js OTHER_CHECKOUT
import { inCheckout } from '../../checkout.ts';
import { type BuildPair, readBuild } from './build.ts';
import { tryDvm } from './dvm.ts';
import { tryOverlay } from './overlay.ts';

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
  for (const strategy of ['ack', 'ring'] as const) {
    const { summary, problems } = await tryOverlay(pair, strategy);
    report(`an overlay founded by ${first.name}, ${strategy}: ${summary}`, problems);
  }
  report(`a DVM of ${first.name}, with the commands of ${second.name}`, tryDvm(pair));
}
console.log(failures === 0 ? 'The two builds work together.' : `${failures} trials failed.`);
if (failures > 0) process.exitCode = 1;
