/** Reads the line-based files that people write by hand, however their editor saved them. */
import { closeSync, openSync, readSync } from 'node:fs';
import { LaunchError, systemCause, within } from '../errors.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';

/** `kind` names the file in errors, as in "hostfile". The path can be a pipe. */
export function readTextFile(path: string, kind: string): string {
  let bytes: Buffer;
  try {
    bytes = readUpTo(path, LAUNCHER_LIMITS.maxTextFileBytes + 1);
  } catch (error) {
    throw new LaunchError(`cannot read the ${kind} ${path}: ${systemCause(error)}`);
  }
  if (bytes.length > LAUNCHER_LIMITS.maxTextFileBytes) {
    throw new LaunchError(`the ${kind} ${path} is larger than ${LAUNCHER_LIMITS.maxTextFileBytes} bytes`);
  }
  return decode(bytes);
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

function readUpTo(path: string, maxBytes: number): Buffer {
  const fd = openSync(path, 'r');
  try {
    const buffer = Buffer.allocUnsafe(maxBytes);
    let length = 0;
    for (let read = -1; read !== 0 && length < maxBytes; length += read) {
      read = readSync(fd, buffer, length, maxBytes - length, null);
    }
    return buffer.subarray(0, length);
  } finally {
    closeSync(fd);
  }
}

/** PowerShell's `>` writes UTF-16. */
function decode(bytes: Buffer): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return bytes.toString('utf16le');
  if (bytes[0] === 0xfe && bytes[1] === 0xff && bytes.length % 2 === 0) {
    return bytes.swap16().toString('utf16le');
  }
  return bytes.toString('utf8');
}
