// Reads the line-based files that people write by hand, however their editor saved them.
import { existsSync, statSync } from 'node:fs';
import { addAbortSignal } from 'node:stream';
import { checkLength, encodingOf, readAtMost, readAtMostUntil } from '../../daemon/typed-file.ts';
import { LaunchError, systemCause, within } from '../errors.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';
import { standardInput } from '../stdio/input.ts';

/** `kind` names the file in errors, as in "hostfile". The path can be a pipe. */
export function readTextFile(path: string, kind: string): string {
  try {
    return decode(readAtMost(path, LAUNCHER_LIMITS.maxTextFileBytes));
  } catch (error) {
    throw unreadable(path, kind, error);
  }
}

/** As `readTextFile`, for a file whose writer may be slow. Throws the reason of `signal` once that fires. */
export async function awaitTextFile(
  path: string,
  kind: string,
  maxBytes: number,
  signal?: AbortSignal,
): Promise<string> {
  try {
    const isInput = path === '/dev/stdin';
    return decode(await (isInput ? readInput(maxBytes, signal) : readAtMostUntil(path, maxBytes, signal)));
  } catch (error) {
    signal?.throwIfAborted();
    throw unreadable(path, kind, error);
  }
}

export type TextFileReader = typeof readTextFile;

/**
 * Reads the files of these that are pipes now, and returns a reader that knows their text. So code that cannot wait
 * can use a pipe, and use it twice, while a writer that stalls keeps no signal from being handled.
 */
export async function withPipesRead(
  files: readonly (readonly [path: string, kind: string])[],
  signal: AbortSignal,
): Promise<TextFileReader> {
  const texts = new Map<string, string>();
  for (const [path, kind] of files) {
    if (texts.has(path) || !existsSync(path) || statSync(path).isFile()) continue;
    texts.set(path, await awaitTextFile(path, kind, LAUNCHER_LIMITS.maxTextFileBytes, signal));
  }
  return (path, kind) => texts.get(path) ?? readTextFile(path, kind);
}

/** Standard input may be a socket, which cannot be opened by its path. */
async function readInput(maxBytes: number, signal: AbortSignal | undefined): Promise<Buffer> {
  const input = signal ? addAbortSignal(signal, standardInput()) : standardInput();
  const pieces: Buffer[] = [];
  let length = 0;
  for await (const piece of input as AsyncIterable<Buffer>) {
    length += piece.length;
    checkLength(length, maxBytes);
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

function decode(bytes: Buffer): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

function unreadable(path: string, kind: string, error: unknown): LaunchError {
  return new LaunchError(`cannot read the ${kind} ${path}: ${systemCause(error)}`);
}

/** Calls `visit` with each line that is more than a comment. An error from it gains the file and line number. */
export function forEachLine(text: string, path: string, visit: (line: string) => void): void {
  const { maxTextFileLines, maxTextLineLength } = LAUNCHER_LIMITS;
  // The text after the last line's end is one more piece.
  const lines = text.split(/\r\n?|\n/, maxTextFileLines + 2);
  if (lines.at(-1) === '' && lines.length <= maxTextFileLines + 1) lines.pop();
  if (lines.length > maxTextFileLines)
    throw new LaunchError(`${path} has more than ${maxTextFileLines} lines`);
  /** The line on which a comment began that has not ended yet. */
  let openedAt: number | undefined;
  for (const [index, raw] of lines.entries()) {
    if (raw.length > maxTextLineLength)
      throw new LaunchError(`${path}:${index + 1}: this line is longer than ${maxTextLineLength} characters`);
    const isInComment = openedAt !== undefined;
    if (isInComment && !raw.includes('*/')) continue;
    openedAt = undefined;
    const code = (isInComment ? raw.slice(raw.indexOf('*/') + 2) : raw).replace(
      /#.*|\/\/.*|\/\*.*?\*\/|(\/\*.*)/gs,
      (_comment, open: string | undefined) => {
        if (open !== undefined) openedAt = index + 1;
        return ' ';
      },
    );
    // Files that were joined with `cat` have a byte order mark in the middle, which trim() takes too.
    const line = code.trim();
    if (line !== '')
      within(`${path}:${index + 1}`, () => visit(line.replace(/\s+/g, ' ').replace(/ ?= ?/g, '=')));
  }
  if (openedAt !== undefined) throw new LaunchError(`${path}:${openedAt}: this /* comment is never closed`);
}
