import type { Policy } from '../spec/policy.ts';

export const INSPECTION_LIMITS = {
  /** How long a report waits for the hosts before the ranks are stopped anyway, without and with stack traces. */
  reportMs: 5000,
  reportWithStacksMs: 40_000,
  /** How long `status --ranks` waits for a host. */
  queryMs: 3000,
  /** With more groups than this, ranks are told apart by less. */
  maxGroups: 24,
  lineCharacters: 200,
  stackCharacters: 4000,
  /** Below this share of a core a rank counts as idle. */
  busyPercent: 10,
  /** A host looks for output and beats so many times within the hang timeout, and at least this often. */
  looksPerHangTimeout: 8,
  maxLookMs: 2000,
} as const;

/** The longest that one report puts off the stopping of ranks. */
export function inspectionMs({ report }: Policy): number {
  return report === 'stacks' ? INSPECTION_LIMITS.reportWithStacksMs : INSPECTION_LIMITS.reportMs;
}
