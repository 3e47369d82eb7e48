// Whether a rank speaks PMI on its descriptor 3, or at the daemon's port.
//
// MPICH shuts the descriptor down when it finalizes, which ends it for the next program of a script too. At the port each
// program has a connection of its own. But fewer libraries know that way, and it does not lead out of a container's
// network. A library that is offered both takes the descriptor, so only scripts get the port.

import { basename } from 'node:path';
import type { Program } from '../../../lib/jobs/spec/spec.ts';
import type { Environment } from '../../jobs/environment.ts';
import { findProgram, firstLineOf } from '../../jobs/find-program.ts';

const SHELL = /^(?:a|ba|da|k|mk|z|c|tc|fi)?sh$/;

export function needsPort(
  { argv: [name = ''], directory, env, preloaded }: Program,
  given: Environment,
): boolean {
  // A rank's id at the port has only 31 bits, so the kernel's word on the caller's user is needed as well.
  if (process.platform !== 'linux' || env.some(([variable]) => variable === 'PMI_FD')) return false;
  if (SHELL.test(basename(name)) || name.endsWith('.sh')) return true;
  if (preloaded || directory.kind === 'preload') return false;
  try {
    const line = firstLineOf(findProgram(name, directory.path, given.PATH));
    return line.startsWith('#!') && line.split(/[\s!/]/).some((word) => SHELL.test(word));
  } catch {
    // The rank is about to fail for that.
    return false;
  }
}
