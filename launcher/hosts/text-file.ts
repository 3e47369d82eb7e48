// Reads the line-based files that people write by hand, however their editor saved them.
import { encodingOf, readAtMost } from '../../daemon/typed-file.ts';
import { LaunchError, systemCause, within } from '../errors.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';

/** `kind` names the file in errors, as in "hostfile". The path can be a pipe. */
export function readTextFile(path: string, kind: string): string {
  try {
    const bytes = readAtMost(path, LAUNCHER_LIMITS.maxTextFileBytes);
    return new TextDecoder(encodingOf(bytes)).decode(bytes);
  } catch (error) {
    throw new LaunchError(`cannot read the ${kind} ${path}: ${systemCause(error)}`);
  }
}

/** Calls `visit` with each line that is more than a comment. An error from it gains the file and line number. */
export function forEachLine(text: string, path: string, visit: (line: string) => void): void {
  const code = text.replace(/\r\n?/g, '\n').replace(/#.*|\/\/.*|\/\*[^]*?(?:\*\/|$)/g, (comment: string) => {
    const open = comment.startsWith('/*') && (comment.length < 4 || !comment.endsWith('*/'));
    return open ? '/*' : ` ${comment.replace(/[^\n]/g, '')}`;
  });
  for (const [index, raw] of code.split('\n').entries()) {
    // Files that were joined with `cat` have a byte order mark in the middle, which trim() takes too.
    const line = raw.trim();
    if (line === '') continue;
    within(`${path}:${index + 1}`, () => {
      if (line.includes('/*')) throw new LaunchError('this /* comment is never closed');
      visit(line.replace(/\s+/g, ' ').replace(/ ?= ?/g, '='));
    });
  }
}
