import { accessSync, constants, mkdirSync } from 'node:fs';
import { appendFile, mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { bytesOf } from '../../daemon/os-text.ts';
import { absolute } from '../../daemon/own-process.ts';
import type { OutputChunk } from '../../lib/jobs/events.ts';
import { LaunchError, systemCause } from '../errors.ts';
import type { StreamOptions } from '../options/launch-options.ts';

/**
 * Each attempt's output, byte for byte, in files named as prterun names them. No file stays open between
 * writes, so a job can have more ranks than this process has descriptors.
 */
export class RankFiles {
  readonly #file: string | undefined;
  readonly #dir: string | undefined;
  readonly #merges: boolean;
  readonly #jobName: string;

  constructor({ outputFile, outputDir, mergeStderr }: StreamOptions, jobName: string) {
    this.#file = outputFile && absolute(outputFile);
    this.#dir = outputDir && absolute(outputDir);
    this.#merges = mergeStderr === true;
    this.#jobName = jobName;
    for (const folder of [this.#file && dirname(this.#file), this.#dir]) if (folder) prepare(folder);
  }

  /** Await each call before the next. `size` is the job's, and sets the width of the ranks' numbers. */
  async write(chunks: readonly OutputChunk[], size: number): Promise<void> {
    const byPath = new Map<string, Uint8Array[]>();
    for (const chunk of chunks) {
      for (const path of chunk.bytes.length > 0 ? this.#pathsOf(chunk, size) : []) {
        (byPath.get(path) ?? byPath.set(path, []).get(path))?.push(chunk.bytes);
      }
    }
    for (const [path, pieces] of byPath) await append(path, Buffer.concat(pieces));
  }

  #pathsOf({ rank, attempt, stream }: OutputChunk, size: number): string[] {
    const number = String(rank).padStart(String(size).length, '0');
    const name = this.#merges ? 'stdout' : stream;
    const again = attempt > 1 ? `.attempt${attempt}` : '';
    return [
      this.#file && `${this.#file}.${this.#jobName}.${number}${again}.${name.slice('std'.length)}`,
      this.#dir && join(this.#dir, this.#jobName, `rank.${number}`, name + again),
    ].filter((path) => path !== undefined);
  }
}

function prepare(folder: string): void {
  try {
    mkdirSync(bytesOf(folder), { recursive: true });
    accessSync(bytesOf(folder), constants.W_OK);
  } catch (error) {
    throw new LaunchError(`cannot write output in ${folder}: ${systemCause(error)}`);
  }
}

async function append(path: string, bytes: Uint8Array): Promise<void> {
  try {
    await appendFile(bytesOf(path), bytes).catch(async (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
      await mkdir(bytesOf(dirname(path)), { recursive: true });
      await appendFile(bytesOf(path), bytes);
    });
  } catch (error) {
    throw new Error(`${path}: ${systemCause(error)}`);
  }
}
