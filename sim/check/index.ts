import type { History } from '../history/observation.ts';
import { checkCalls, checkRest } from './calls.ts';
import { checkClosures } from './closures.ts';
import { checkDeadlines } from './deadlines.ts';
import { checkFences } from './fences.ts';
import { Ledger } from './ledger.ts';
import { checkMessages, checkWindows } from './messages.ts';
import { checkSends } from './sends.ts';
import { checkTrees } from './trees.ts';
import { checkViews } from './views.ts';
import type { Report, Violation } from './violation.ts';
import { checkXcasts } from './xcasts.ts';

export { describeViolation, type Violation } from './violation.ts';

/** Causes come before their consequences: a wrong closure also leaves calls failed and messages missing. */
const CHECKS = [
  checkClosures,
  checkViews,
  checkTrees,
  checkMessages,
  checkXcasts,
  checkSends,
  checkFences,
  checkCalls,
  checkWindows,
  checkRest,
  checkDeadlines,
];

/** Judges a finished run, simulated or real, against G1 to G9. Gives the first violation of each rule. */
export function checkHistory(history: History): Violation[] {
  const ledger = new Ledger(history);
  const found = new Map<string, Violation>();
  const report: Report = (guarantee, rule, message) => {
    if (!found.has(rule)) found.set(rule, { guarantee, rule, message });
  };
  for (const message of ledger.breakdowns) report('G7', 'breakdown', message);
  if (ledger.phases.has('ended')) for (const check of CHECKS) check(ledger, report);
  else report('G7', 'breakdown', 'the run did not reach its end');
  return [...found.values()];
}
