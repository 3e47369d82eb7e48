// What is executed for one attempt: the program with its wrappers, its directory and its environment.

import { join } from 'node:path';
import { STATUS } from '../../lib/jobs/events.ts';
import type { JobInfo, Launch } from '../../lib/jobs/host/machine.ts';
import type { Program } from '../../lib/jobs/spec/spec.ts';
import { type Environment, type Places, rankEnvironment } from './environment.ts';
import { Unstartable } from './exits.ts';
import type { RankSetup } from './extension.ts';
import { findProgram, findTool } from './find-program.ts';
import { argvOf } from './task-commands.ts';
import { standInForSystemShell, SYSTEM_SHELL } from './task-shell.ts';

export interface Command {
  readonly file: string;
  /** The user's program, which `file` is unless it runs behind a wrapper. */
  readonly program: string;
  readonly argv: readonly string[];
  readonly directory: string;
  readonly env: Environment;
  /** Standard output and error share one pipe. */
  readonly mergesOutput: boolean;
  readonly ignoresSigpipe: boolean;
}

interface CommandRequest {
  readonly job: JobInfo;
  readonly program: Program;
  readonly launch: Launch;
  readonly places: Places;
  /** The daemon's own environment. */
  readonly inherited: Environment;
  readonly setups: readonly RankSetup[];
}

/** Throws `Unstartable`. */
export function commandFor({ job, program, launch, places, inherited, setups }: CommandRequest): Command {
  const { work, output } = job.spec;
  const directory = places.working;
  const added = Object.assign({}, ...setups.map(({ env }) => env));
  const env = rankEnvironment(inherited, job, launch, places, added);
  const [name = '', ...args] = argvOf(job.spec, program, launch.rank);
  const standIn = work.kind === 'tasks' && name === SYSTEM_SHELL ? standInForSystemShell(env) : undefined;
  args.unshift(...(standIn?.options ?? []));
  const file =
    standIn?.file ??
    findProgram(program.preloaded ? join(places.preload ?? '', name) : name, directory, env.PATH);
  const [wrapper, ...wrapped] = [
    ...bindingWrapper(launch),
    ...(output.lineBuffered ? lineBufferingWrapper(env) : []),
  ];
  const argv = wrapper ? [wrapper, ...wrapped, file, ...args] : [program.preloaded ? file : name, ...args];
  const mergesOutput = output.stderr === 'merged';
  const ignoresSigpipe = setups.some((setup) => setup.ignoresSigpipe);
  return { file: wrapper ?? file, program: file, argv, directory, env, mergesOutput, ignoresSigpipe };
}

function bindingWrapper({ cpus }: Launch): string[] {
  if (cpus.length === 0) return [];
  const taskset = findTool('taskset');
  if (!taskset)
    throw new Unstartable(STATUS.notStarted, 'binding needs taskset, from the package util-linux');
  return [taskset, '-c', cpus.join(',')];
}

/** Adds to `env` what the wrapper needs. */
function lineBufferingWrapper(env: Environment): string[] {
  const stdbuf = findTool('stdbuf');
  if (!stdbuf) return [];
  // stdbuf preloads a library, and a program built with AddressSanitizer refuses to start behind one.
  env.ASAN_OPTIONS = `verify_asan_link_order=0${env.ASAN_OPTIONS ? `:${env.ASAN_OPTIONS}` : ''}`;
  return [stdbuf, '-oL'];
}
