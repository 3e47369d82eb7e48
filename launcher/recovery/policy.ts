import { DEFAULT_POLICY, type Policy } from '../../lib/jobs/spec/policy.ts';
import { LaunchError } from '../errors.ts';
import type { RecoveryOptions } from '../options/launch-options.ts';

export function policyOf(options: RecoveryOptions): Policy {
  return {
    onFailure: onFailureOf(options),
    success: options.success ?? DEFAULT_POLICY.success,
    graceMs: options.graceMs ?? DEFAULT_POLICY.graceMs,
    timeoutMs: options.timeoutMs ?? DEFAULT_POLICY.timeoutMs,
    rankTimeoutMs: options.rankTimeoutMs ?? DEFAULT_POLICY.rankTimeoutMs,
    hangTimeoutMs: options.hangTimeoutMs ?? DEFAULT_POLICY.hangTimeoutMs,
    report: options.getStackTraces ? 'stacks' : options.reportStateOnTimeout ? 'state' : 'none',
    maxRestarts: options.maxRestarts ?? DEFAULT_POLICY.maxRestarts,
    retries: options.retries ?? DEFAULT_POLICY.retries,
    retryOn: options.retryOn ?? DEFAULT_POLICY.retryOn,
    backoffMs: options.backoffMs ?? DEFAULT_POLICY.backoffMs,
    hostWaitMs: options.hostWaitMs ?? DEFAULT_POLICY.hostWaitMs,
    minRanks: options.minRanks ?? DEFAULT_POLICY.minRanks,
    regrow: options.regrow ?? DEFAULT_POLICY.regrow,
    maxHostFailures: options.maxHostFailures ?? DEFAULT_POLICY.maxHostFailures,
    preemptibleTries: options.preemptibleTries ?? DEFAULT_POLICY.preemptibleTries,
    memoryBytes: options.memoryBytes ?? DEFAULT_POLICY.memoryBytes,
    memoryFactor: options.memoryFactor ?? DEFAULT_POLICY.memoryFactor,
    gpusPerRank: options.gpusPerRank ?? DEFAULT_POLICY.gpusPerRank,
    freshDirectory: options.freshDir ?? DEFAULT_POLICY.freshDirectory,
  };
}

function onFailureOf({
  onFailure,
  tasks,
  retries,
  withFt,
  success = 'all',
}: RecoveryOptions): Policy['onFailure'] {
  if (onFailure) return onFailure;
  if (tasks !== undefined || retries) return 'restart';
  return success === 'all' && withFt !== 'ulfm' ? 'abort' : 'continue';
}

/** Refuses options that do not go together, so that none is silently without effect. */
export function checkRecovery(options: RecoveryOptions): void {
  const { onFailure, success, retries, memoryBytes, minRanks } = policyOf(options);
  const hasTasks = options.tasks !== undefined;
  const rules: [broken: boolean, message: string][] = [
    [options.journal !== undefined && !hasTasks, '--journal needs --tasks'],
    [options.shell !== undefined && !hasTasks, '--shell needs --tasks'],
    [options.shell?.trim() === '', '--shell needs the name of a shell'],
    [
      hasTasks && onFailure === 'restart-all',
      'tasks start again one by one: leave out --on-failure restart-all',
    ],
    [hasTasks && success !== 'all', 'a task list succeeds only if all its tasks do: leave out --success'],
    [
      options.withFt === 'ulfm' && (hasTasks || onFailure === 'restart'),
      'an MPI rank cannot restart alone: with --with-ft ulfm, use --on-failure continue or restart-all',
    ],
    [minRanks !== null && onFailure !== 'restart-all', '--min-ranks needs --on-failure restart-all'],
    [
      options.regrow === true && minRanks === null,
      '--regrow needs --min-ranks: without it the job never shrinks',
    ],
    [
      options.memoryFactor !== undefined && (memoryBytes === 0 || retries === 0),
      '--mem-factor needs --mem and --retries',
    ],
  ];
  const message = rules.find(([broken]) => broken)?.[1];
  if (message) throw new LaunchError(message);
}

/** What a job's ranks are called in messages. */
export function nounOf({ tasks }: RecoveryOptions): 'rank' | 'task' {
  return tasks === undefined ? 'rank' : 'task';
}
