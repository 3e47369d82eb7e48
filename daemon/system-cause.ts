import { getSystemErrorMap } from 'node:util';
import { messageOf } from '../lib/errors.ts';

/** The cause of a system error, such as "no such file or directory", without the code, call and path around it. */
export function systemCause(error: unknown): string {
  const { errno } = error as NodeJS.ErrnoException;
  return (errno === undefined ? undefined : getSystemErrorMap().get(errno)?.[1]) ?? messageOf(error);
}
