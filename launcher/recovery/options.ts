import * as is from '../options/checks.ts';
import type { HostSelector } from './hosts/selector.ts';

export interface RecoveryOptions {
  /**
   * When a rank fails or is lost: stop the job, let the others go on, start that rank again, or start all again.
   * By default `restart` with `tasks` or `retries`, `continue` if `success` is not `all`, and otherwise `abort`.
   */
  readonly onFailure?: 'abort' | 'continue' | 'restart' | 'restart-all' | undefined;
  /** Whose exit 0 makes the job a success (`all`). A number names a rank. */
  readonly success?: 'all' | 'any' | number | undefined;
  /** `ulfm` tells Open MPI 5 ranks of dead peers and lets them go on. It makes `continue` the default policy. */
  readonly withFt?: 'ulfm' | 'no' | undefined;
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
  /** The pause before the first restart (250 ms). It doubles with each further one. */
  readonly backoffMs?: number | undefined;
  /** `--fresh-dir`: a directory to move aside before a rank starts again. `{rank}` stands for its number. */
  readonly freshDir?: string | undefined;
  /** `--mem`: each rank's memory, by which it is placed and past which it is killed. */
  readonly memoryBytes?: number | undefined;
  /** `--mem-factor`: a rank that was killed for memory is retried with this many times as much. */
  readonly memoryFactor?: number | undefined;
  /** How many hosts, from the end of the list, are kept for ranks that lose theirs. */
  readonly spares?: number | undefined;
  /** How long ranks wait for a host before the job shrinks or fails (30 s). */
  readonly hostWaitMs?: number | undefined;
  /** `ordered` (the default), `random`, `cycle`, `ranked`, a selector, or the path of a module that exports one. */
  readonly hostSelect?: string | HostSelector | undefined;
  /** `ordered` (the default), `random`, `cycle`, or names of groups with commas between them. */
  readonly groupSelect?: string | undefined;
  /** Hosts that report a higher load average for each core are not chosen. */
  readonly maxLoad?: number | undefined;
  /** `--min-free-mem`: nor are those that report less free memory. */
  readonly minFreeMemoryBytes?: number | undefined;
  /** After this many preemptible hosts are lost, ranks and tasks start only on the others. */
  readonly preemptibleTries?: number | undefined;
  /** In place of `command`: shell commands to spread over the slots, or a file with one on each line. */
  readonly tasks?: string | readonly string[] | undefined;
  /** A file that records the tasks that are done, so that a later run can skip them. */
  readonly journal?: string | undefined;
  /** Faults to cause, such as `daemon:node3@5s`, `rank@1m` and `seed=7`. */
  readonly chaos?: readonly string[] | undefined;
}

export const ON_FAILURE = ['abort', 'continue', 'restart', 'restart-all'] as const;

function atLeast(min: number): is.Check {
  return {
    expected: `a number that is ${min} or more`,
    accepts: (value) => Number.isFinite(value) && (value as number) >= min,
  };
}

export const RECOVERY_CHECKS: is.Checks<RecoveryOptions> = {
  onFailure: is.oneOf(...ON_FAILURE),
  success: is.either(is.oneOf('all', 'any'), is.count(0)),
  withFt: is.oneOf('ulfm', 'no'),
  timeoutMs: is.durationMs,
  rankTimeoutMs: is.durationMs,
  graceMs: is.durationMs,
  maxRestarts: is.count(0),
  retries: is.count(0),
  retryOn: is.listOf(is.count(1)),
  minRanks: is.count(1),
  maxHostFailures: is.count(0),
  backoffMs: is.durationMs,
  freshDir: is.word,
  memoryBytes: atLeast(1),
  memoryFactor: atLeast(1),
  spares: is.count(0),
  hostWaitMs: is.durationMs,
  hostSelect: is.either(is.word, { expected: 'a function', accepts: (value) => typeof value === 'function' }),
  groupSelect: is.word,
  maxLoad: atLeast(0),
  minFreeMemoryBytes: atLeast(0),
  preemptibleTries: is.count(0),
  tasks: is.either(is.word, is.listOf(is.text)),
  journal: is.word,
  chaos: is.listOf(is.word),
};
