import { accessSync, constants, rmSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { type Contact, writeContact } from '../../daemon/dvm/contact-file.ts';
import { resultPathOf } from '../../daemon/dvm/registry.ts';
import { LaunchError, withCause } from '../errors.ts';
import { conditionAt, open, storedJobOf } from './locate.ts';

/** Refuses a path that is in use. The only file that may be replaced is that of a DVM or a job that has surely ended. */
export async function checkVacant(path: string): Promise<void> {
  const stats = withCause(`cannot write the contact file ${path}: `, () => {
    accessSync(dirname(resolve(path)), constants.W_OK);
    return statSync(path, { throwIfNoEntry: false });
  });
  if (!stats || (stats.isFile() && stats.size === 0)) return;
  const located = open(path);
  const condition = storedJobOf(located) ? 'stale' : await conditionAt(path);
  if (condition === 'stale') return;
  const [what, ending] = located.contact.job ? ['job', 'radixctl kill'] : ['DVM', 'radixctl stop'];
  throw new LaunchError(
    condition === 'running'
      ? `the ${what} in ${path} is running: end it with ${ending}, or name another file`
      : `the ${what} in ${path} may still be running, but cannot be asked: remove the file, or name another`,
  );
}

/** Writes a contact file at a path that `checkVacant` has passed, in place of what an ended job has left there. */
export function occupy(path: string, contact: Contact): void {
  const replacesJob = hasEndedJob(path);
  withCause(`cannot write the contact file ${path}: `, () => {
    writeContact(path, contact);
    if (replacesJob) rmSync(resultPathOf(path));
  });
}

/** A file that only has such a name is the user's own, and stays. */
function hasEndedJob(path: string): boolean {
  try {
    return storedJobOf(open(path)) !== undefined;
  } catch {
    return false;
  }
}
