import { accessSync, constants, createReadStream, readdirSync, type Stats, statSync } from 'node:fs';
import { basename, isAbsolute, join, normalize, resolve } from 'node:path';
import { bytesOf } from '../../daemon/os-text.ts';
import { absolute } from '../../daemon/own-process.ts';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import type { PreloadFile } from '../../lib/jobs/spec/spec.ts';
import { LaunchError, systemCause } from '../errors.ts';
import { findInstalled } from '../hosts/search-path.ts';

/**
 * The files that are sent to the hosts with a job. A path below the current directory keeps its folders there,
 * and any other path keeps only its last part.
 */
export class Preload {
  readonly files: PreloadFile[] = [];
  /** Where each file comes from, by its name on the hosts. */
  readonly #sources = new Map<string, string>();

  add(path: string, name = nameOf(path)): void {
    const stats = readable(path);
    if (stats.isDirectory()) {
      for (const entry of readdirSync(path).sort()) this.add(join(path, entry), join(name, entry));
      return;
    }
    if (!stats.isFile()) throw new LaunchError(`cannot preload ${path}: it is not a regular file`);
    const taken = this.#sources.get(name);
    if (taken === absolute(path)) return;
    if (taken !== undefined) throw new LaunchError(`cannot preload both ${taken} and ${path} as ${name}`);
    if (this.files.length === JOB_LIMITS.maxPreloadFiles) {
      throw new LaunchError(`at most ${JOB_LIMITS.maxPreloadFiles} files can be preloaded: send an archive`);
    }
    this.#sources.set(name, absolute(path));
    this.files.push({ name, sizeBytes: stats.size, mode: stats.mode & 0o777 });
  }

  /** Finds the program as a rank on this machine would, and gives its name on the hosts. */
  addProgram(command: string): string {
    const path = command.includes('/') ? command : onPath(command);
    if (readable(path).isDirectory()) throw new LaunchError(`cannot preload ${path}: it is a directory`);
    this.add(path);
    return nameOf(path);
  }

  /** Whether this relative path names a preloaded file. */
  has(path: string): boolean {
    return this.#sources.has(normalize(path));
  }

  read(index: number): AsyncIterable<Uint8Array> {
    const source = this.#sources.get((this.files[index] as PreloadFile).name) as string;
    return createReadStream(bytesOf(source), { highWaterMark: JOB_LIMITS.pieceBytes });
  }
}

function onPath(command: string): string {
  const found = findInstalled(command, '.');
  if (found === undefined)
    throw new LaunchError(`cannot preload ${command}: it is not on this machine's PATH`);
  return absolute(found);
}

function nameOf(path: string): string {
  const name = normalize(path);
  return isAbsolute(name) || name.split('/')[0] === '..' ? basename(resolve(path)) : name;
}

function readable(path: string): Stats {
  try {
    accessSync(bytesOf(path), constants.R_OK);
    return statSync(bytesOf(path));
  } catch (error) {
    throw new LaunchError(`cannot preload ${path}: ${systemCause(error)}`);
  }
}
