import { statSync } from 'node:fs';
import { DVM_FILE_LIMITS } from '../../daemon/dvm/limits.ts';
import {
  isInList,
  register,
  registered,
  removeContact,
  resultPathOf,
  unlist,
} from '../../daemon/dvm/registry.ts';

/** Lists a detached job, and takes the oldest of those that have ended off the list. Throws if it cannot. */
export function listJob(path: string): void {
  register(path, 'job');
  const ended = registered('job')
    .flatMap((each) => {
      const stats = statSync(resultPathOf(each), { throwIfNoEntry: false });
      return stats ? { path: each, endedMs: stats.mtimeMs } : [];
    })
    .sort((a, b) => b.endedMs - a.endedMs);
  // A file that the user has named is the user's to remove.
  for (const old of ended.slice(DVM_FILE_LIMITS.listedEndedJobs))
    (isInList(old.path) ? removeContact : unlist)(old.path);
}
