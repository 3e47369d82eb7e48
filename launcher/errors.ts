import { getSystemErrorMap } from 'node:util';
import { messageOf } from '../lib/errors.ts';
import { LaunchError } from '../lib/jobs/launch-error.ts';

export { LaunchError };

/** Runs `action`, and says where a LaunchError from it arose, as in "hosts.txt:3". */
export function within<T>(place: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof LaunchError ? new LaunchError(`${place}: ${error.message}`) : error;
  }
}

/** The cause of a system error, such as "no such file or directory", without the code, call and path around it. */
export function systemCause(error: unknown): string {
  const { errno } = error as NodeJS.ErrnoException;
  return (errno === undefined ? undefined : getSystemErrorMap().get(errno)?.[1]) ?? messageOf(error);
}
