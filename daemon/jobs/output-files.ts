import { appendFile, mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { OutputChunk } from '../../lib/jobs/events.ts';
import type { OutputFiles } from '../../lib/jobs/spec/spec.ts';
import { bytesOf } from '../os-text.ts';
import { systemCause } from '../system-cause.ts';

/**
 * Each attempt's output, byte for byte, in files named as prterun names them. No file stays open between
 * writes, so a job can have more ranks than this process has descriptors.
 */
export class RankFiles {
  readonly #names: OutputFiles;
  /** A pattern may name a file of an earlier job, which is emptied before the first write. */
  readonly #begun = new Set<string>();

  constructor(names: OutputFiles) {
    this.#names = names;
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
      const isFirst = this.#names.pattern !== undefined && !this.#begun.has(path);
      if (isFirst) this.#begun.add(path);
      await append(path, Buffer.concat(pieces), isFirst ? 'w' : 'a');
    }
  }

  #pathsOf({ rank, attempt, stream, host }: OutputChunk, size: number): string[] {
    const { file, pattern, dir, merges, jobName } = this.#names;
    const number = String(rank).padStart(String(size).length, '0');
    const name = merges ? 'stdout' : stream;
    const again = attempt > 1 ? `.attempt${attempt}` : '';
    const values: Record<string, string> = { n: jobName, r: `${rank}`, R: number, h: host, '%': '%' };
    const stem =
      pattern === undefined
        ? `${file}.${jobName}.${number}`
        : join(
            file ?? '',
            pattern.replace(/%(.)/g, (_, letter: string) => values[letter] ?? ''),
          );
    return [
      file && `${stem}${again}.${name.slice('std'.length)}`,
      dir && join(dir, jobName, `rank.${number}`, name + again),
    ].filter((path) => path !== undefined);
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
