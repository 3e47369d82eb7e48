/** The contact file that `radixd --dvm` keeps, through which radixrun and radixctl find the daemons. */
import { statSync } from 'node:fs';
import { hostname } from 'node:os';
import { messageOf, OverlayError } from '../../lib/errors.ts';
import type { Daemon } from '../daemon.ts';
import { addressesOf, readContact, writeContact } from '../dvm/contact-file.ts';
import { register, removeContact } from '../dvm/registry.ts';
import { currentRoster, type DvmDaemon } from '../dvm/server.ts';

/** Refuses a path that holds anything but a contact file, because writing there would destroy it. */
export function checkContactPath(path: string): void {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats && (stats.size > 0 || !stats.isFile())) readContact(path);
  } catch (error) {
    throw new OverlayError('BAD_ARGUMENT', `--dvm will not overwrite ${path}: ${messageOf(error)}`);
  }
}

/** Keeps a contact file up to date for as long as the daemon lives. Throws if the first one cannot be written. */
export function keepContactFile(path: string, member: DvmDaemon): void {
  const { daemon, jobs, log } = member;
  const home = { name: hostname(), addresses: [] };
  const write = (): void =>
    writeContact(path, {
      secret: daemon.secret,
      members: addressesOf(currentRoster(member)),
      home,
      reach: null,
    });
  const tryTo = (what: string, action: () => void): void => {
    try {
      action();
    } catch (error) {
      log.warn({ path, reason: messageOf(error) }, `could not ${what} the contact file`);
    }
  };
  try {
    write();
  } catch (error) {
    throw new OverlayError('BAD_ARGUMENT', `cannot write the contact file ${path}: ${messageOf(error)}`);
  }
  tryTo('list', () => register(path));
  daemon.on('view', () => jobs.state?.stopping || tryTo('update', write));
  void daemon.closed.then(() => {
    if (jobs.state?.stopping || isAlone(daemon)) tryTo('remove', () => removeContact(path));
  });
}

function isAlone({ view, rank }: Daemon): boolean {
  return view.members.every((member) => member === rank);
}
