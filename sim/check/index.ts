import type { History } from '../history/observation.ts';
import { checkCalls, checkNothingLeft } from './calls.ts';
import { checkClosures } from './closures.ts';
import { checkDeadlines } from './deadlines.ts';
import { checkFences } from './fences.ts';
import { IndexedHistory } from './indexed-history.ts';
import { checkIsolation } from './isolation.ts';
import { checkMessages, checkWindows } from './messages.ts';
import { checkProgress } from './progress.ts';
import { checkProofs } from './proofs.ts';
import { checkSends } from './sends.ts';
import { checkTrees } from './trees.ts';
import { checkViews } from './views.ts';
import { firstOfEachRule, type Violation } from './violation.ts';
import { checkXcasts } from './xcasts.ts';

export { describeViolation, type Violation } from './violation.ts';

/** In the order of causes, so that the first violation is the most telling: a wrong closure also fails calls. */
const CHECKS = [
  checkProofs,
  checkClosures,
  checkIsolation,
  checkViews,
  checkTrees,
  checkMessages,
  checkXcasts,
  checkSends,
  checkFences,
  checkCalls,
  checkWindows,
  checkNothingLeft,
  checkDeadlines,
  checkProgress,
];

/** Judges a finished run, simulated or real, against the guarantees. Gives the first violation of each rule. */
export function checkHistory(history: History): Violation[] {
  const indexed = new IndexedHistory(history);
  return firstOfEachRule((report) => {
    for (const message of indexed.breakdowns) report('G7', 'breakdown', message);
    if (indexed.phases.has('ended')) for (const check of CHECKS) check(indexed, report);
    else report('G7', 'breakdown', 'the run did not reach its end');
  });
}
