import { firstOfEachRule, type Violation } from '../../check/violation.ts';
import type { ClusterHistory } from '../history.ts';
import { checkCommands } from './commands.ts';
import { checkLeaders } from './leaders.ts';
import { checkMembers } from './members.ts';
import { checkRequests } from './requests.ts';

/** Judges a history by C1 to C6 of docs/cluster.md. */
export function checkClusterHistory(history: ClusterHistory): Violation[] {
  return firstOfEachRule((report) => {
    for (const check of [checkLeaders, checkCommands, checkRequests, checkMembers]) check(history, report);
  });
}
