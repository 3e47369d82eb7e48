import { AGENT_LIMITS } from '../agents/limits.ts';
import { LaunchError } from '../errors.ts';

export interface HostFailure {
  readonly host: string;
  readonly message: string;
}

/** One error for all the hosts that did not start. */
export function startError(failures: readonly HostFailure[]): LaunchError {
  const lines = failures.slice(0, AGENT_LIMITS.shownFailures).map(({ message }) => message);
  const others = failures.slice(AGENT_LIMITS.shownFailures).map(({ host }) => host);
  if (others.length > 0) lines.push(`${others.length} more could not start: ${others.join(', ')}`);
  return new LaunchError(lines.join('\n'));
}
