import { Readable, Writable } from 'node:stream';
import { OverlayError } from '../../lib/errors.ts';
import { resolveSettings } from '../../lib/overlay/options.ts';
import * as is from './checks.ts';
import { checkDvmOptions, DVM_CHECKS } from '../dvm-client/options.ts';
import { LaunchError } from '../errors.ts';
import type { LaunchOptions, OverlayOptions, ProgramOptions } from './launch-options.ts';
import { programsOf } from '../plan/programs.ts';
import { RECOVERY_CHECKS } from '../recovery/options.ts';
import { checkRecovery } from '../recovery/policy.ts';

const hostList = is.either(is.word, is.listOf(is.word));
const destination = is.either(is.oneOf('inherit', 'ignore'), is.instanceOf(Writable));

const variables: is.Check = {
  expected: 'an object of strings, with no = in a name',
  accepts: (value) =>
    is.record.accepts(value) &&
    Object.entries(value as object).every(([name, text]) => /^[^=\0]+$/.test(name) && is.text.accepts(text)),
};

const PROGRAM_CHECKS: is.Checks<ProgramOptions> = {
  command: is.listOf(is.text),
  ranks: is.count(1),
  ranksPerHost: is.count(1),
  hosts: hostList,
  hostfile: is.word,
  env: variables,
  forwardEnv: is.listOf(is.word),
  cwd: is.word,
  preloadBinary: is.flag,
};

export const OVERLAY_CHECKS: is.Checks<OverlayOptions> = {
  radix: is.count(2),
  strategy: is.oneOf('ack', 'ring'),
  keepalive: is.either(is.word, is.record),
  launcher: is.oneOf('ssh', 'slurm', 'local'),
  sshAgent: is.word,
  sshArgs: is.text,
  launchConcurrency: is.count(1),
  launchTimeoutMs: is.durationMs,
  remoteNode: is.word,
  includeInterfaces: is.listOf(is.word),
  excludeInterfaces: is.listOf(is.word),
  ports: is.word,
  logLevel: is.oneOf('debug', 'info', 'warn', 'error'),
};

const LAUNCH_CHECKS: is.Checks<LaunchOptions> = {
  ...PROGRAM_CHECKS,
  ...OVERLAY_CHECKS,
  ...RECOVERY_CHECKS,
  ...DVM_CHECKS,
  programs: is.listOf(is.record),
  preloadFiles: is.listOf(is.word),
  signal: is.instanceOf(AbortSignal),
  localHosts: is.either(is.count(1), is.word),
  exclude: hostList,
  ignoreAllocation: is.flag,
  mapBy: is.word,
  rankBy: is.word,
  bindTo: is.word,
  oversubscribe: is.flag,
  doNotLaunch: is.flag,
  stdout: destination,
  stderr: destination,
  stdin: is.either(is.oneOf('inherit', 'ignore'), is.instanceOf(Uint8Array), is.instanceOf(Readable)),
  stdinTo: is.either(is.count(0), is.oneOf('all')),
  tag: is.oneOf('job', 'rank', 'detailed', 'fullname'),
  timestamp: is.flag,
  mergeStderr: is.flag,
  raw: is.flag,
  outputFile: is.word,
  outputDir: is.word,
  lineBuffered: is.flag,
  eventsFile: is.word,
};

/** Refuses what is wrong whatever the hosts and files are. */
export function checkLaunchOptions(options: LaunchOptions): void {
  is.checkFields(options, LAUNCH_CHECKS, 'launch()');
  for (const program of options.programs ?? []) is.checkFields(program, PROGRAM_CHECKS, 'a program');
  checkDvmOptions(options);
  if (options.programs && options.command) throw new LaunchError('give command or programs, not both');
  checkRecovery(options);
  const named = [options, ...(options.programs ?? [])].some(({ command }) => command?.length);
  if (options.tasks !== undefined && named)
    throw new LaunchError('--tasks takes no program: its lines are the commands');
  const programs = programsOf(options);
  if (programs.length === 0 || programs.some(({ command }) => !command?.[0])) {
    throw new LaunchError('no program to run was given');
  }
  try {
    resolveSettings({ radix: options.radix, keepalive: options.keepalive });
  } catch (error) {
    throw error instanceof OverlayError ? new LaunchError(error.message) : error;
  }
}
