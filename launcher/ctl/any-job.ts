/** What the commands that work on any job have in common: it may be on a DVM, or have a contact file of its own. */
import { type StoredJob, storeResult } from '../../daemon/dvm/result-file.ts';
import type { JobResult, OutputChunk } from '../../lib/jobs/events.ts';
import { readJob } from '../../lib/jobs/remote/reader.ts';
import { locateJobs, storedJobOf } from '../dvm-client/locate.ts';
import { LocatedClient } from '../dvm-client/located-client.ts';
import { LaunchError } from '../errors.ts';
import type { Invocation } from './command.ts';

export interface JobUse<T> {
  live(dvm: LocatedClient): Promise<T>;
  /** For a job with a contact file of its own that has ended, before the command or during it. */
  ended(stored: StoredJob): T | Promise<T>;
}

/** `job` is the number that the command was given, if it takes one. */
export async function withAnyJob<T>(
  { options }: Invocation,
  job: number | undefined,
  use: JobUse<T>,
): Promise<T> {
  const located = await locateJobs(options.dvm);
  let stored = storedJobOf(located);
  try {
    if (!stored) {
      const dvm = await LocatedClient.connect(located);
      return await use.live(dvm).finally(() => dvm.close());
    }
  } catch (error) {
    stored = error instanceof LaunchError ? storedJobOf(located) : undefined;
    if (!stored) throw error;
  }
  if (job !== undefined && job !== stored.result.job)
    throw new LaunchError(`there is no job ${job}: the only job in ${located.path} is ${stored.result.job}`);
  return use.ended(stored);
}

/**
 * The daemons of a detached job stay until its result is stored, which they cannot do if they have no way to its
 * contact file. So a client that has been told the result stores it, and lets them go.
 */
export async function releaseDaemons(dvm: LocatedClient, result: JobResult): Promise<void> {
  const { located } = dvm;
  if (located.contact.job !== 'detached' || storedJobOf(located)) return;
  const backlog = { lacksStart: false, droppedBytes: 0, chunks: [] as OutputChunk[] };
  try {
    const { ended } = await dvm.call({ type: 'status' });
    const { token } = await dvm.call({ type: 'find', job: result.job });
    let report: StoredJob['report'];
    await readJob(dvm, token, {
      event(event) {
        if (event.type === 'state-report') report = event;
      },
      output: (chunks) => void backlog.chunks.push(...chunks),
      dropped: (bytes) => (bytes === null ? (backlog.lacksStart = true) : (backlog.droppedBytes += bytes)),
    });
    const stored = { result, command: ended[0]?.command ?? '', backlog, report };
    if (storeResult(located.path, located.contact.secret, stored)) await dvm.call({ type: 'stop' });
  } catch (error) {
    // They have stored it themselves meanwhile, and gone.
    if (!(error instanceof LaunchError)) throw error;
  }
}

export async function waitForJob(dvm: LocatedClient, job: number): Promise<JobResult> {
  const result = await dvm.call({ type: 'wait', job });
  await releaseDaemons(dvm, result);
  return result;
}
