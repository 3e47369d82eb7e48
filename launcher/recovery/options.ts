import * as is from '../checks.ts';

export interface RecoveryOptions {
  /**
   * When a rank fails or is lost: stop the job, let the others go on, start that rank again, or start all again.
   * By default `abort`, or `continue` if `success` is not `all`.
   */
  readonly onFailure?: 'abort' | 'continue' | 'restart' | 'restart-all' | undefined;
  /** Whose exit 0 makes the job a success (`all`). A number names a rank. */
  readonly success?: 'all' | 'any' | number | undefined;
  /** The job's time limit. By default, and with 0, it has none. */
  readonly timeoutMs?: number | undefined;
  /** The same for one attempt of a rank. */
  readonly rankTimeoutMs?: number | undefined;
  /** From SIGTERM to SIGKILL (5 s). Raise it for ranks that save their state when told to stop. */
  readonly graceMs?: number | undefined;
  /** Restarts for lost hosts, dead daemons and preemption (3). */
  readonly maxRestarts?: number | undefined;
  /** Restarts for the program's own failures (0). */
  readonly retries?: number | undefined;
  /** The exit statuses that are worth a retry. By default all but 126 and 127. */
  readonly retryOn?: readonly number[] | undefined;
  /** How far `restart-all` may shrink the job when hosts run out. By default not at all. */
  readonly minRanks?: number | undefined;
  /** The job gives up once it has lost more hosts than this. */
  readonly maxHostFailures?: number | undefined;
}

export const ON_FAILURE = ['abort', 'continue', 'restart', 'restart-all'] as const;

export const RECOVERY_CHECKS: is.Checks<RecoveryOptions> = {
  onFailure: is.oneOf(...ON_FAILURE),
  success: is.either(is.oneOf('all', 'any'), is.count(0)),
  timeoutMs: is.durationMs,
  rankTimeoutMs: is.durationMs,
  graceMs: is.durationMs,
  maxRestarts: is.count(0),
  retries: is.count(0),
  retryOn: is.listOf(is.count(1)),
  minRanks: is.count(1),
  maxHostFailures: is.count(0),
};
