import { systemCause } from '../daemon/system-cause.ts';
import { LaunchError } from '../lib/jobs/launch-error.ts';

export { LaunchError, systemCause };

/** Runs `action`, and says where a LaunchError from it arose, as in "hosts.txt:3". */
export function within<T>(place: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof LaunchError ? new LaunchError(`${place}: ${error.message}`) : error;
  }
}

/** Turns any error of `action` into a LaunchError that has `prefix` before its cause. */
export function withCause<T>(prefix: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw new LaunchError(prefix + systemCause(error));
  }
}
