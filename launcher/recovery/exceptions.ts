import type { Failure, JobEvent, JobResult } from '../../lib/jobs/events.ts';
import type { Policy } from '../../lib/jobs/spec/policy.ts';

/**
 * A rank that raises an exception closes its connections before it exits. Its peers then raise exceptions of their
 * own, and may well exit sooner. So the order of the exceptions, and not that of the exits, tells which began it.
 */
export class FirstExceptions {
  /** Only where all ranks stop together does an attempt's number stand for one incident. */
  readonly #ranksStopTogether: boolean;
  readonly #byAttempt = new Map<number, Origin>();

  constructor({ onFailure }: Policy) {
    this.#ranksStopTogether = onFailure === 'abort' || onFailure === 'restart-all';
  }

  ended({ rank, host, attempt, exception }: Extract<JobEvent, { type: 'rank-exit' }>): void {
    if (!exception || !this.#ranksStopTogether) return;
    const first = this.#byAttempt.get(attempt);
    if (!first || exception.time < first.exception.time)
      this.#byAttempt.set(attempt, { rank, host, exception });
  }

  /** The result, in which each failure that followed another rank's exception has that as its `origin`. */
  addTo(result: JobResult): JobResult {
    const traced = (failure: Failure): Failure => {
      const origin = this.#byAttempt.get(failure.attempt);
      // A rank that died without an exception, as of SIGSEGV, is what made the others raise theirs.
      const followed = origin && failure.exit.exception && !failure.ranks.includes(origin.rank);
      return followed ? { ...failure, origin } : failure;
    };
    return { ...result, cause: result.cause && traced(result.cause), failures: result.failures.map(traced) };
  }
}

type Origin = NonNullable<Failure['origin']>;
