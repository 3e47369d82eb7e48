import { existsSync } from 'node:fs';
import { arenasForChild } from '../../address-space.ts';
import { AS_NODE_VARIABLE, HELD_VARIABLES } from '../../launched/protocol.ts';
import { findTool } from '../find-program.ts';
import { nodeSupervisor } from './in-node.ts';
import { PERL_SUPERVISOR, SYSTEM_CALLS } from './in-perl.ts';

/** What the host has to make a supervisor of. */
export interface HostTools {
  readonly perl: string | undefined;
  readonly shell: string;
  /** Linux's /proc. */
  readonly hasProc: boolean;
}

export interface SupervisorProgram {
  readonly file: string;
  readonly args: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  /** Whether a keeper that gave its rank only output pipes can start another. */
  readonly reusesKeepers: boolean;
}

const SYSTEM_PERL = '/usr/bin/perl';

export function hostTools(): HostTools {
  return {
    perl: existsSync(SYSTEM_PERL) ? SYSTEM_PERL : findTool('perl'),
    shell: '/bin/sh',
    hasProc: process.platform === 'linux' && existsSync('/proc/self/fd'),
  };
}

/** Undefined where it cannot run. */
export function perlProgram({ perl, hasProc }: HostTools): SupervisorProgram | undefined {
  const calls = SYSTEM_CALLS[process.arch];
  if (!perl || !hasProc || !calls) return undefined;
  return { file: perl, args: ['-e', PERL_SUPERVISOR, ...calls.map(String)], env: {}, reusesKeepers: true };
}

export function nodeProgram({ shell, hasProc }: HostTools): SupervisorProgram {
  // Node may need the rest of the environment to find its libraries.
  const env = { ...process.env };
  for (const name of HELD_VARIABLES) delete env[name];
  Object.assign(env, arenasForChild(), { [AS_NODE_VARIABLE]: '1' });
  return { file: process.execPath, args: ['-e', nodeSupervisor(shell, hasProc)], env, reusesKeepers: false };
}
