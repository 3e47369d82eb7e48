import { randomBytes } from 'node:crypto';
import {
  accessSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
} from 'node:fs';
import { rm } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf } from '../../lib/errors.ts';
import { STATUS } from '../../lib/jobs/events.ts';
import { bytesOf } from '../os-text.ts';
import { exactEnvironment } from '../own-process.ts';
import { Unstartable } from './exits.ts';

const SHARED_MEMORY = '/dev/shm';

export interface UnmadeDirectory {
  readonly path: string;
  /** Throws `Unstartable`. */
  make(): void;
}

/** A daemon's private directory. It has its name before it exists, so that the supervisor knows it first. */
export class TemporaryDirectory {
  readonly path: string;
  #made = false;

  constructor(
    parent = [tmpdir(), '/tmp', '/var/tmp', SHARED_MEMORY].find((path) => isUsable(path, constants.W_OK)),
  ) {
    this.path = resolve(parent ?? tmpdir(), `radixrun-${randomBytes(6).toString('hex')}`);
  }

  /** For files that are mapped into memory, which on a disk would be written back to it. */
  static inMemory(): TemporaryDirectory | undefined {
    return isUsable(SHARED_MEMORY, constants.W_OK) ? new TemporaryDirectory(SHARED_MEMORY) : undefined;
  }

  later(name: string): UnmadeDirectory {
    return { path: join(this.path, name), make: () => void this.make(name) };
  }

  /** Makes a directory in it. Throws `Unstartable`. */
  make(...names: string[]): string {
    const path = join(this.path, ...names);
    try {
      // Not recursive, so that it fails if someone else has made it first.
      if (!this.#made) mkdirSync(this.path, { mode: 0o700 });
      this.#made = true;
      if (!existsSync(`${path}/.`)) mkdirSync(path, { recursive: true, mode: 0o700 });
      return path;
    } catch (error) {
      throw new Unstartable(
        STATUS.notStarted,
        `no temporary directory (${messageOf(error)}); set TMPDIR there`,
      );
    }
  }

  /** Gives the new path, if `from` is as `make` left it: an empty and private directory. */
  renameIfUnused(parent: string, from: string, to: string): string | undefined {
    const [source, target] = [`${this.path}/${parent}/${from}`, `${this.path}/${parent}/${to}`];
    try {
      if (lstatSync(source).mode !== (constants.S_IFDIR | 0o700) || readdirSync(source).length > 0)
        return undefined;
      renameSync(source, target);
      return target;
    } catch {
      return undefined;
    }
  }

  /** What cannot be removed now goes when the daemon ends. */
  remove(...names: string[]): void {
    const path = join(this.path, ...names);
    try {
      rmdirSync(path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return;
      rm(path, { recursive: true, force: true, maxRetries: 2 }).catch(() => {});
    }
  }

  /** Removes all of it, as far as it can. */
  removeNow(): void {
    try {
      if (this.#made) rmSync(this.path, { recursive: true, force: true, maxRetries: 2 });
    } catch {
      // A rank has taken away the right to.
    }
  }
}

export function isUsable(directory: string, mode = 0): boolean {
  try {
    accessSync(bytesOf(`${directory}/.`), constants.X_OK | mode);
    return directory !== '';
  } catch {
    return false;
  }
}

export function homeDirectory(): string {
  try {
    const home = exactEnvironment().HOME ?? homedir();
    return isUsable(home) ? home : '/';
  } catch {
    // HOME is not set, and the user has no name.
    return '/';
  }
}

/** Renames it to `PATH.attempt-N`, or to a longer name if that one is taken. Throws `Unstartable`. */
export function moveAside(path: string, attempt: number): void {
  try {
    let target = `${path}.attempt-${attempt}`;
    for (let copy = 2; lstatSync(bytesOf(target), { throwIfNoEntry: false }); copy++) {
      target = `${path}.attempt-${attempt}.${copy}`;
    }
    renameSync(bytesOf(path), bytesOf(target));
  } catch (error) {
    // The attempt wrote nothing, or another host of a shared file system has moved it.
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return;
    throw new Unstartable(STATUS.notStarted, `could not move ${path} aside: ${messageOf(error)}`);
  }
}
