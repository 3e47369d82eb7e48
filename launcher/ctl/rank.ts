/** What the commands that a rank runs have in common. They give programs in any language the calls of radixrun/client. */
import type { Option } from '../../daemon/cli/option.ts';
import { connect, type Job } from '../../daemon/client/index.ts';
import { formatDuration } from '../../lib/duration.ts';
import { OverlayError } from '../../lib/errors.ts';
import { STATUS } from '../../lib/jobs/events.ts';
import { DURATION } from '../options/values.ts';
import { say } from './command.ts';

export const CALL_TIMEOUT = {
  names: ['timeout'],
  kind: DURATION,
  help: 'Give up after this long, with status 124',
} satisfies Option<number>;

/** Makes a call on this rank's job, and resolves to the exit status. A mistake in the command itself is thrown. */
export async function asRank(
  call: (job: Job, signal: AbortSignal | undefined) => Promise<void>,
  timeoutMs = 0,
): Promise<number> {
  const job = await connect();
  try {
    await call(job, timeoutMs > 0 ? AbortSignal.timeout(timeoutMs) : undefined);
    return 0;
  } catch (error) {
    if (!(error instanceof OverlayError) || error.code === 'BAD_ARGUMENT') throw error;
    const isLate = error.code === 'ABORTED';
    say(isLate ? `${error.message} by --timeout ${formatDuration(timeoutMs)}` : error.message);
    return isLate ? STATUS.timeout : 1;
  }
}
