import { messageOf } from '../lib/errors.ts';
import type { JobService } from '../lib/jobs/service.ts';
import type { Logger } from '../lib/runtime.ts';

/**
 * Returns the handler of SIGTERM and SIGINT. The first is a preemption notice: the ranks get their grace time, and the
 * daemon leaves. A second Ctrl-C calls `die`. A second SIGTERM does not, because schedulers repeat it as a matter of course.
 */
export function preemptionHandler(
  daemon: { close(): Promise<void> },
  jobs: Pick<JobService, 'preempt'>,
  log: Logger,
  die: () => void,
): (signal: NodeJS.Signals) => void {
  let leaving = false;
  return (signal) => {
    if (leaving && signal === 'SIGINT') die();
    if (leaving) return;
    leaving = true;
    log.info({ signal }, 'leaving');
    jobs
      .preempt()
      .finally(() => daemon.close())
      .catch((error: unknown) => log.error({ reason: messageOf(error) }, 'could not leave in good order'));
  };
}
