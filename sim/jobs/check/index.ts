import { firstOfEachRule, type Violation } from '../../check/violation.ts';
import type { History } from '../../history/observation.ts';
import { checkAttempts } from './attempts.ts';
import { checkContacts } from './contacts.ts';
import { checkExchanges } from './exchanges.ts';
import { checkFailures } from './failures.ts';
import { checkGpus } from './gpus.ts';
import { checkHangs } from './hangs.ts';
import { IndexedJobHistory } from './indexed-history.ts';
import { checkOutcomes } from './outcomes.ts';
import { checkPace } from './pace.ts';
import { checkPromises } from './promises.ts';
import { checkRecovery } from './recovery.ts';
import { checkRemains } from './remains.ts';
import { checkSpawns } from './spawns.ts';
import { checkSuccesses } from './successes.ts';

const CHECKS = [
  checkAttempts,
  checkSuccesses,
  checkPromises,
  checkFailures,
  checkRemains,
  checkRecovery,
  checkContacts,
  checkExchanges,
  checkGpus,
  checkHangs,
  checkPace,
  checkSpawns,
  checkOutcomes,
];

/** Judges a finished run of jobs, simulated or real, against J1 to J8. Gives the first violation of each rule. */
export function checkJobHistory(history: History): Violation[] {
  const indexed = new IndexedJobHistory(history);
  return firstOfEachRule((report) => {
    for (const message of indexed.breakdowns) report('G7', 'breakdown', message);
    for (const message of indexed.failures) report('J6', 'daemon-failed', message);
    if (indexed.hasEnded) for (const check of CHECKS) check(indexed, report);
    else report('G7', 'breakdown', 'the run did not reach its end');
  });
}
