// This process's arguments, environment and directory, with the bytes that Node has replaced put back from /proc.
// os-text.ts says how a string holds them.

import { realpathSync, statSync } from 'node:fs';
import { isAbsolute, resolve } from 'node:path';
import { bytesOf, hasRawBytes, textOf } from './os-text.ts';
import { readOrEmpty } from './system-files.ts';

const REPLACEMENT = '\ufffd';

/** Node cannot give a child such variables, so a launcher lists them for its daemons in this one, as JSON. */
const RAW_VARIABLES = 'RADIXRUN_HELD_RAW_VARIABLES';

function entriesOf(file: 'cmdline' | 'environ'): string[] {
  const entries = readOrEmpty(`/proc/self/${file}`).split('\0').slice(0, -1);
  return entries.map((entry) => textOf(Buffer.from(entry, 'latin1')));
}

/** Node's replacement of a broken sequence may be shorter than the sequence. */
function looksLike(seen: string | undefined, exact: string): boolean {
  const blurred = (text: string): string => text.replaceAll(/[\ufffd\p{Surrogate}]+/gu, REPLACEMENT);
  return seen !== undefined && blurred(seen) === blurred(exact);
}

/** `words` are the last of `process.argv`. */
export function exactArguments(words: readonly string[]): readonly string[] {
  if (!words.some((word) => word.includes(REPLACEMENT))) return words;
  const exact = entriesOf('cmdline').slice(-words.length);
  return words.map((word, index) => (looksLike(word, exact[index] ?? '') ? exact[index]! : word));
}

export function exactEnvironment(): Record<string, string> {
  const { [RAW_VARIABLES]: held, ...env } = process.env as Record<string, string>;
  if (!Object.values(env).some((value) => value.includes(REPLACEMENT))) return env;
  for (const entry of [...entriesOf('environ'), ...(JSON.parse(held ?? '[]') as string[])]) {
    const [name = '', value = ''] = entry.split(/=(.*)/s);
    // /proc has the variables as they were at the start, and the program may have changed them since.
    if (hasRawBytes(value) && looksLike(env[name], value)) env[name] = value;
  }
  return env;
}

/** What to add to a daemon's environment so that its `exactEnvironment` is this process's. */
export function rawVariablesForDaemon(): Record<string, string> {
  const raw = Object.entries(exactEnvironment()).filter(([, value]) => hasRawBytes(value));
  return raw.length === 0 ? {} : { [RAW_VARIABLES]: JSON.stringify(raw.map((entry) => entry.join('='))) };
}

export function exactDirectory(): string {
  const seen = process.cwd();
  return seen.includes(REPLACEMENT) ? textOf(realpathSync.native('.', 'buffer')) : seen;
}

/** As `path.resolve`, which knows only Node's name for the current directory. */
export function absolute(path: string): string {
  return isAbsolute(path) ? resolve(path) : resolve(exactDirectory(), path);
}

/**
 * The absolute name of a directory as a shell here would show it, which keeps the symbolic links that led to the current
 * one. Undefined if that is `absolute(path)`, or if `$PWD` is out of date.
 */
export function typedName(path: string): string | undefined {
  const current = exactEnvironment().PWD;
  if (isAbsolute(path) || current === undefined || !isAbsolute(current)) return undefined;
  const [typed, real] = [resolve(current, path), absolute(path)];
  if (typed === real) return undefined;
  // A directory that only other hosts have is where its name leads them, unless `..` goes back through a link.
  const [here, there] = path.split('/').includes('..') ? [typed, real] : [resolve(current), '.'];
  return isSameFile(here, there) ? typed : undefined;
}

function isSameFile(...paths: [string, string]): boolean {
  try {
    const [a, b] = paths.map((path) => statSync(bytesOf(path), { bigint: true }));
    return a?.dev === b?.dev && a?.ino === b?.ino;
  } catch {
    return false;
  }
}
