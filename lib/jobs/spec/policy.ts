// What a job does about failures, and the limits that it runs under.

import * as v from '../../valibot.ts';
import { type Infer, oneOf } from '../../validation.ts';
import { amount, atLeast, count, flag, text } from './fields.ts';

export const policySchema = v.object({
  onFailure: oneOf('abort', 'continue', 'restart', 'restart-all'),
  /** Whose exit 0 makes the job a success. A number names a rank. */
  success: v.union([oneOf('all', 'any'), v.number()], "'all', 'any' or a rank"),
  /** The time from SIGTERM to SIGKILL. */
  graceMs: amount,
  /** The time limit of the job, or 0 for none. */
  timeoutMs: amount,
  /** The time limit of one attempt of a rank, or 0 for none. */
  rankTimeoutMs: amount,
  /** How long a job may go without output or a heartbeat, and a rank that has beaten without another. 0 is no limit. */
  hangTimeoutMs: amount,
  /** What is found out about the ranks before a time limit stops them. A hang always gets their `state`. */
  report: oneOf('none', 'state', 'stacks'),
  /** Restarts for lost hosts, dead daemons, preemption and hangs: for the whole job, or for each task. */
  maxRestarts: count(),
  /** Restarts for the program's own failures, counted in the same way. */
  retries: count(),
  /** The statuses that are worth a retry. Empty means all but 126 and 127. */
  retryOn: v.array(v.number()),
  /** The wait before the first restart. It doubles with each further one. */
  backoffMs: amount,
  /** How long lost ranks wait for a host before the job shrinks or fails. */
  hostWaitMs: amount,
  /** How far `restart-all` may shrink the job. With null it does not shrink. */
  minRanks: v.nullable(v.number()),
  /** A job that has shrunk starts again at a larger size when it finds hosts. */
  regrow: flag,
  /** The job gives up once it has lost more hosts than this. With null it never does. */
  maxHostFailures: v.nullable(atLeast(0)),
  /** Once this many preemptible hosts are lost, nothing more starts on one. Null sets no limit. */
  preemptibleTries: v.nullable(atLeast(0)),
  /** The limit on the resident memory of one rank with its descendants, or 0 for none. */
  memoryBytes: amount,
  /** Above 1, a rank that was killed for memory is retried with its limit multiplied by this. */
  memoryFactor: atLeast(1),
  /** Each rank gets this many of its host's GPUs to itself. With 0, radixrun leaves GPUs alone. */
  gpusPerRank: count(),
  /** A directory to move aside before a rank starts again. `{rank}` stands for the rank's number. */
  freshDirectory: v.nullable(text),
});

export type Policy = Infer<typeof policySchema>;

export const DEFAULT_POLICY: Policy = {
  onFailure: 'abort',
  success: 'all',
  graceMs: 5000,
  timeoutMs: 0,
  rankTimeoutMs: 0,
  hangTimeoutMs: 0,
  report: 'none',
  maxRestarts: 3,
  retries: 0,
  retryOn: [],
  backoffMs: 250,
  hostWaitMs: 30_000,
  minRanks: null,
  regrow: false,
  maxHostFailures: null,
  preemptibleTries: null,
  memoryBytes: 0,
  memoryFactor: 1,
  gpusPerRank: 0,
  freshDirectory: null,
};

/** Whether all ranks share one fresh directory, which must then be moved aside before any of them starts. */
export function sharesFreshDirectory({ freshDirectory }: Policy): boolean {
  return freshDirectory !== null && !freshDirectory.includes('{rank}');
}

/** How many ranks the GPUs of a host are enough for. */
export function ranksForGpus({ gpusPerRank }: Pick<Policy, 'gpusPerRank'>, gpus = 0): number {
  return gpusPerRank > 0 ? Math.floor(gpus / gpusPerRank) : Infinity;
}
