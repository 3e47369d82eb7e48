// Where a user's DVMs are listed, so that commands need no --dvm while there is only one. The list holds links
// to contact files, and the contact files of DVMs that were given no other place.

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

function folder(): string {
  return resolve(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'radixrun');
}

function linkTo(path: string): string {
  return join(folder(), `link-${createHash('sha256').update(resolve(path)).digest('hex').slice(0, 16)}.dvm`);
}

export function newContactPath(): string {
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  return join(folder(), `${randomBytes(4).toString('hex')}.dvm`);
}

/** Throws if the list cannot be written. */
export function register(path: string): void {
  if (dirname(resolve(path)) === folder()) return;
  mkdirSync(folder(), { recursive: true, mode: 0o700 });
  remove(linkTo(path));
  symlinkSync(resolve(path), linkTo(path));
}

/** The contact files that are listed. Their DVMs may have died. */
export function registered(): string[] {
  return [
    ...new Set(
      entries()
        .filter(existsSync)
        .map((entry) => realpathSync(entry)),
    ),
  ];
}

/** Removes a contact file, and every link in the list whose target is gone. */
export function removeContact(path: string): void {
  if (existsSync(path)) remove(realpathSync(path));
  remove(path);
  try {
    for (const entry of entries()) if (!existsSync(entry)) remove(entry);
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

function entries(): string[] {
  try {
    return readdirSync(folder()).flatMap((name) => (name.endsWith('.dvm') ? [join(folder(), name)] : []));
  } catch {
    return [];
  }
}
