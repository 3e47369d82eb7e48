import { DEFAULT_POLICY, type Policy } from '../../lib/job/spec.ts';
import type { RecoveryOptions } from './options.ts';

export function policyOf(options: RecoveryOptions): Policy {
  const success = options.success ?? DEFAULT_POLICY.success;
  return {
    ...DEFAULT_POLICY,
    onFailure: options.onFailure ?? (success === 'all' ? 'abort' : 'continue'),
    success,
    graceMs: options.graceMs ?? DEFAULT_POLICY.graceMs,
    timeoutMs: options.timeoutMs ?? DEFAULT_POLICY.timeoutMs,
    rankTimeoutMs: options.rankTimeoutMs ?? DEFAULT_POLICY.rankTimeoutMs,
    maxRestarts: options.maxRestarts ?? DEFAULT_POLICY.maxRestarts,
    retries: options.retries ?? DEFAULT_POLICY.retries,
    retryOn: options.retryOn ?? DEFAULT_POLICY.retryOn,
    minRanks: options.minRanks ?? DEFAULT_POLICY.minRanks,
    maxHostFailures: options.maxHostFailures ?? DEFAULT_POLICY.maxHostFailures,
  };
}
