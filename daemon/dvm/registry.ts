// Where a user's DVMs are listed, so that commands need no --dvm while there is only one. The list holds links
// to contact files, and the contact files of DVMs that were given no other place. Those of single jobs are listed
// too, under names that end differently.

import { createHash, randomBytes } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  rmdirSync,
  symlinkSync,
  unlinkSync,
} from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

export type Listing = 'dvm' | 'job';

function folder(): string {
  return resolve(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'radixrun');
}

function linkTo(path: string, kind: Listing): string {
  return join(
    folder(),
    `link-${createHash('sha256').update(resolve(path)).digest('hex').slice(0, 16)}.${kind}`,
  );
}

export function resultPathOf(contactPath: string): string {
  return `${contactPath}.result`;
}

/** Whether the file itself is in the list, and not only a link to it. */
export function isInList(path: string): boolean {
  return existsSync(folder()) && dirname(realpathSync(path)) === realpathSync(folder());
}

export function newContactPath(kind: Listing = 'dvm'): string {
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  return join(folder(), `${randomBytes(4).toString('hex')}.${kind}`);
}

/** Throws if the list cannot be written. */
export function register(path: string, kind: Listing = 'dvm'): void {
  if (dirname(resolve(path)) === folder()) return;
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  unlist(path);
  symlinkSync(resolve(path), linkTo(path, kind));
}

/** Leaves the file where it is. */
export function unlist(path: string): void {
  remove(linkTo(path, 'dvm'));
  remove(linkTo(path, 'job'));
}

/** The contact files that are listed. Their DVMs may have died. */
export function registered(kind: Listing = 'dvm'): string[] {
  return [
    ...new Set(
      entries(kind)
        .filter(existsSync)
        .map((entry) => realpathSync(entry)),
    ),
  ];
}

/** Removes a contact file with its job's result, and every link in the list whose target is gone. */
export function removeContact(path: string): void {
  if (existsSync(path)) remove(realpathSync(path));
  remove(path);
  remove(resultPathOf(path));
  try {
    for (const entry of [...entries('dvm'), ...entries('job')]) if (!existsSync(entry)) remove(entry);
    rmdirSync(folder());
  } catch {
    // Other DVMs are listed, or there is no list.
  }
}

/** The `rmSync` of Node 23 and 24 does not remove a link whose target is gone. */
function remove(path: string): void {
  try {
    unlinkSync(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
  }
}

function entries(kind: Listing): string[] {
  try {
    return readdirSync(folder()).flatMap((name) => (name.endsWith(`.${kind}`) ? [join(folder(), name)] : []));
  } catch {
    return [];
  }
}
