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
  /** The part of the file's name that the user wrote, if that is a pattern. `#file` is then its folder. */
  readonly #pattern: string | undefined;
  /** A pattern may name a file of an earlier job, which is emptied before the first write. */
  readonly #begun = new Set<string>();
  readonly #merges: boolean;
  readonly #jobName: string;

  constructor({ outputFile, outputPattern, outputDir, mergeStderr }: StreamOptions, jobName: string) {
    const conversion = outputPattern ? (outputFile?.search(/[^/]*(?:%|$)/) ?? -1) : -1;
    this.#pattern = conversion < 0 ? undefined : checkPattern(outputFile?.slice(conversion) ?? '');
    this.#file = outputFile && absolute(conversion < 0 ? outputFile : outputFile.slice(0, conversion) || '.');
    this.#dir = outputDir && absolute(outputDir);
    this.#merges = mergeStderr === true;
    this.#jobName = jobName;
    const beside = this.#pattern === undefined ? this.#file && dirname(this.#file) : this.#file;
    for (const folder of [beside, this.#dir]) if (folder) prepare(folder);
  }

  /** Await each call before the next. `size` is the job's, and sets the width of the ranks' numbers. */
  async write(chunks: readonly OutputChunk[], size: number): Promise<void> {
    const byPath = new Map<string, Uint8Array[]>();
    for (const chunk of chunks) {
      for (const path of chunk.bytes.length > 0 ? this.#pathsOf(chunk, size) : []) {
        (byPath.get(path) ?? byPath.set(path, []).get(path))?.push(chunk.bytes);
      }
    }
    for (const [path, pieces] of byPath) {
      const isFirst = this.#pattern !== undefined && !this.#begun.has(path);
      if (isFirst) this.#begun.add(path);
      await append(path, Buffer.concat(pieces), isFirst ? 'w' : 'a');
    }
  }

  #pathsOf({ rank, attempt, stream, host }: OutputChunk, size: number): string[] {
    const number = String(rank).padStart(String(size).length, '0');
    const name = this.#merges ? 'stdout' : stream;
    const again = attempt > 1 ? `.attempt${attempt}` : '';
    const values: Record<string, string> = { n: this.#jobName, r: `${rank}`, R: number, h: host, '%': '%' };
    const stem =
      this.#pattern === undefined
        ? `${this.#file}.${this.#jobName}.${number}`
        : join(
            this.#file ?? '',
            this.#pattern.replace(/%(.)/g, (_, letter: string) => values[letter] ?? ''),
          );
    return [
      this.#file && `${stem}${again}.${name.slice('std'.length)}`,
      this.#dir && join(this.#dir, this.#jobName, `rank.${number}`, name + again),
    ].filter((path) => path !== undefined);
  }
}

function checkPattern(pattern: string): string {
  const unknown = pattern.match(/%.?/gs)?.find((conversion) => !/^%[nrRh%]$/.test(conversion));
  if (unknown === undefined) return pattern;
  throw new LaunchError(
    `the pattern of --output file= has ${unknown}, and may have only %n, %r, %R, %h and %%`,
  );
}

function prepare(folder: string): void {
  try {
    mkdirSync(bytesOf(folder), { recursive: true });
    accessSync(bytesOf(folder), constants.W_OK);
  } catch (error) {
    throw new LaunchError(`cannot write output in ${folder}: ${systemCause(error)}`);
  }
}

async function append(path: string, bytes: Uint8Array, flag: 'w' | 'a'): Promise<void> {
  try {
    await appendFile(bytesOf(path), bytes, { flag }).catch(async (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
      await mkdir(bytesOf(dirname(path)), { recursive: true });
      await appendFile(bytesOf(path), bytes);
    });
  } catch (error) {
    throw new Error(`${path}: ${systemCause(error)}`);
  }
}
