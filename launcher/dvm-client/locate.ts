// Finds a DVM's contact file, and says in a user's words why its DVM cannot be reached.

import { statSync } from 'node:fs';
import { addressesOf, type Contact, readContact, writeContact } from '../../daemon/dvm/contact-file.ts';
import { registered, resultPathOf } from '../../daemon/dvm/registry.ts';
import { readResult, type StoredJob } from '../../daemon/dvm/result-file.ts';
import type { LinkEnd } from '../../lib/jobs/remote/dvm-link.ts';
import type { Roster } from '../../lib/jobs/serving/protocol.ts';
import { LaunchError, systemCause, withCause } from '../errors.ts';
import { dialerFor } from './dialer.ts';

export interface Located {
  readonly path: string;
  readonly contact: Contact;
}

export type Condition = 'running' | 'stale' | 'denied' | 'silent';

/** Without a path, or with the word `search`, it finds the user's only running DVM. */
export async function locate(path: string | undefined): Promise<Located> {
  if (path !== undefined && path !== 'search') return open(path);
  const listed = registered();
  const conditions = await Promise.all(
    listed.map(async (each) => (listed.length > 1 ? conditionAt(each) : 'running')),
  );
  const running = listed.filter((_, index) => conditions[index] === 'running');
  if (running.length === 1) return open(running[0] as string);
  if (running.length === 0)
    throw new LaunchError(
      'no running DVM was found: start one with radixctl start, or name one with --dvm FILE',
    );
  throw new LaunchError(
    `${running.length} DVMs are running, so name one:\n${running.map((each) => `  --dvm ${each}`).join('\n')}`,
  );
}

/**
 * For the commands that also work on a job that is not on a DVM. Without a path, a running DVM comes first, then the
 * only such job that runs, and then the last of those that have ended.
 */
export async function locateJobs(path: string | undefined): Promise<Located> {
  const listed = path === undefined ? registered('job') : [];
  if (path === undefined && listed.length === 0 && registered().length === 0)
    throw new LaunchError(
      'no running DVM or job was found: name one with --dvm FILE. A job without a DVM can be seen only if it was started with --contact FILE or --detach',
    );
  if (listed.length === 0) return locate(path);
  if ((await Promise.all(registered().map(conditionAt))).includes('running')) return locate(path);
  const conditions = await Promise.all(listed.map(conditionAt));
  const running = listed.filter((_, index) => conditions[index] === 'running');
  if (running.length > 1) {
    const choices = running.map((each) => `  --dvm ${each}`).join('\n');
    throw new LaunchError(`${running.length} jobs are running, so name one:\n${choices}`);
  }
  const newest = listed.toSorted((a, b) => statSync(a).mtimeMs - statSync(b).mtimeMs).at(-1);
  return open(running[0] ?? (newest as string));
}

/** What a job with a contact file of its own has left, once it has ended. */
export function storedJobOf({ path, contact }: Located): StoredJob | undefined {
  return (
    contact.job && withCause(`cannot use ${resultPathOf(path)}: `, () => readResult(path, contact.secret))
  );
}

export function open(path: string): Located {
  try {
    return { path, contact: readContact(path) };
  } catch (error) {
    const advice = (error as NodeJS.ErrnoException).code === 'ENOENT' ? '; radixctl start writes it' : '';
    throw new LaunchError(`cannot use the contact file ${path}: ${systemCause(error)}${advice}`);
  }
}

export async function conditionAt(path: string): Promise<Condition | 'unreadable'> {
  let contact: Contact;
  try {
    contact = readContact(path);
  } catch {
    return 'unreadable';
  }
  const found = await dialerFor(contact).first(contact.members);
  if (Array.isArray(found)) return conditionOf(found);
  found.link.close();
  return 'running';
}

export function conditionOf(ends: readonly LinkEnd[]): Exclude<Condition, 'running'> {
  if (ends.includes('denied')) return 'denied';
  return ends.every((end) => end === 'refused') ? 'stale' : 'silent';
}

export function unreachable({ path, contact }: Located, ends: readonly LinkEnd[]): LaunchError {
  const [first, ...others] = contact.members;
  const where = others.length === 0 ? first : `${first} and ${others.length} more`;
  if (contact.job && conditionOf(ends) === 'stale')
    return new LaunchError(
      `the job in ${path} is not running (nothing listens at ${where}), and has left no result`,
    );
  const words: Record<ReturnType<typeof conditionOf>, string> = {
    stale: `the contact file ${path} is stale: its DVM is not running (nothing listens at ${where}). Start a new one with radixctl start`,
    denied: `the daemons at ${where} hold another secret than the contact file ${path}: it is damaged, or of an earlier DVM`,
    silent: `no daemon of the DVM in ${path} answers, at ${where}: its hosts are down or out of reach`,
  };
  return new LaunchError(words[conditionOf(ends)]);
}

/**
 * Brings the file's list of members up to date, so that it stays usable when the first ones have died. A file that is not
 * the user's alone, or that has been replaced or removed, is left as it is.
 */
export function refresh({ path, contact }: Located, roster: Roster): void {
  const members = addressesOf(roster);
  if (members.join() === contact.members.join()) return;
  try {
    const { uid, mode } = statSync(path);
    const isOurs = uid === process.getuid?.() && (mode & 0o777) === 0o600;
    if (isOurs && readContact(path).secret === contact.secret) writeContact(path, { ...contact, members });
  } catch {
    // The old list is good enough: the DVM has just been reached through it.
  }
}
