// Where /bin/sh is dash, it drops the variables in which bash exports functions. A task that calls one, or that runs
// a script that does, would then fail only on some hosts.

import { realpathSync } from 'node:fs';
import { basename } from 'node:path';
import type { Environment } from './environment.ts';
import { findTool } from './find-program.ts';

export const SYSTEM_SHELL = '/bin/sh';

/** With these, bash keeps to POSIX, reads no file of the user's, and has dash's `echo`. */
const LIKE_DASH = ['--posix', '--norc', '-O', 'xpg_echo'];

/** The file and the first arguments that stand in for /bin/sh, if it would lose a function of this environment. */
export function standInForSystemShell(env: Environment): { file: string; options: string[] } | undefined {
  if (!Object.keys(env).some((name) => name.startsWith('BASH_FUNC_'))) return undefined;
  const file = basename(realpathSync(SYSTEM_SHELL)) === 'dash' ? findTool('bash') : undefined;
  return file === undefined ? undefined : { file, options: LIKE_DASH };
}
