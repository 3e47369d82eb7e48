/** Reads `[options] program [args…] [: [options] program [args…]]…` into the options of `launch()`. */
import {
  COMPLETION_FLAG,
  type FlagGroup,
  flagsIn,
  type Given,
  HELP_FLAG,
  VERSION_FLAG,
} from '../../daemon/cli/flag.ts';
import { scanFlags } from '../../daemon/cli/scan.ts';
import { LaunchError } from '../errors.ts';
import { DVM_OPTIONS, DVM_WIDE_OPTIONS } from '../options/declared/daemons.ts';
import { FAILURE_OPTIONS, REPLACEMENT_OPTIONS, TASK_OPTIONS } from '../options/declared/recovery.ts';
import type { LaunchOptions, ProgramOptions } from '../options/launch-options.ts';
import { withLaunchErrors } from '../options/values.ts';
import { type Draft, declaredFlags, type LaunchFlag, newDraft, override } from './draft.ts';
import { OVERLAY_FLAGS, REACH_FLAGS } from './flags/daemons.ts';
import { HOST_FLAGS, PLACEMENT_FLAGS } from './flags/hosts.ts';
import { applyMcaEnvironment, MCA_FLAGS } from './flags/mca.ts';
import { OUTPUT_FLAGS } from './flags/output.ts';
import { RANK_FLAGS } from './flags/ranks.ts';
import { OF_TORCHRUN } from './flags/torchrun.ts';
import { UNSUPPORTED } from './flags/unsupported.ts';

export interface CommandLine extends Pick<Draft, 'display' | 'json' | 'shows' | 'warnings'> {
  readonly options: LaunchOptions;
}

/** In the order of the help. */
export const RADIXRUN_FLAGS: readonly FlagGroup<LaunchFlag>[] = [
  HOST_FLAGS,
  PLACEMENT_FLAGS,
  RANK_FLAGS,
  OUTPUT_FLAGS,
  { title: 'Failures', options: declaredFlags(FAILURE_OPTIONS) },
  { title: 'Replacing hosts', options: declaredFlags(REPLACEMENT_OPTIONS) },
  { title: 'Task lists', options: declaredFlags(TASK_OPTIONS) },
  { title: 'On daemons that stay (see radixctl start)', options: declaredFlags(DVM_OPTIONS) },
  REACH_FLAGS,
  OVERLAY_FLAGS,
  MCA_FLAGS,
  { title: 'About radixrun', options: [HELP_FLAG, VERSION_FLAG, COMPLETION_FLAG] },
];

const FOREIGN_FLAGS = new Map([...UNSUPPORTED, ...OF_TORCHRUN]);

/** Throws a LaunchError for a mistake. */
export function parseCommandLine(words: readonly string[], env: NodeJS.ProcessEnv): CommandLine {
  return withLaunchErrors(() => {
    const draft = newDraft();
    applyMcaEnvironment(draft, env);
    const fromEnvironment = { ...draft.fromMca };
    const programs = readPrograms(draft, words);
    if (draft.options.dvm !== undefined) dropDvmWide(draft, fromEnvironment);
    return { ...draft, options: optionsOf(draft, programs) };
  });
}

function readPrograms(draft: Draft, words: readonly string[]): ProgramOptions[] {
  const programs: ProgramOptions[] = [];
  const first = new Map<LaunchFlag, string>();
  for (let rest = words, more = true; more && !draft.shows; ) {
    const scan = scanFlags(rest, flagsIn(RADIXRUN_FLAGS), FOREIGN_FLAGS);
    draft.program = {};
    for (const { flag, given } of scan.found) {
      if (flag.sameForAll) checkSameForAll(first, flag, given, programs.length === 0);
      flag.apply(draft, given);
    }
    const colon = scan.rest.indexOf(':');
    more = colon >= 0;
    const command = more ? scan.rest.slice(0, colon) : scan.rest;
    if (command.length === 0 && (more || programs.length > 0))
      throw new LaunchError('each side of ":" needs a program');
    programs.push({ ...draft.program, command });
    rest = scan.rest.slice(colon + 1);
  }
  return programs;
}

/**
 * A job on a DVM may not set the DVM's own options. Where the environment sets them it does so for radixctl start,
 * so they are dropped and not refused.
 */
function dropDvmWide({ fromMca }: Draft, fromEnvironment: LaunchOptions): void {
  for (const name of Object.keys(DVM_WIDE_OPTIONS) as (keyof LaunchOptions)[]) {
    if (fromMca[name] === fromEnvironment[name]) delete fromMca[name];
  }
}

/** `first` holds the values that were given before the first program. */
function checkSameForAll(
  first: Map<LaunchFlag, string>,
  flag: LaunchFlag,
  given: Given,
  isFirst: boolean,
): void {
  const value = given.value.toLowerCase();
  if (isFirst) first.set(flag, value);
  else if (first.get(flag) !== value) {
    throw new LaunchError(`${given.flag} holds for the whole job: give it once, before the first program`);
  }
}

/** As with prterun, the variables that are given to the first program go to all programs. */
function optionsOf(draft: Draft, programs: readonly ProgramOptions[]): LaunchOptions {
  const options = override({ stdin: 'inherit', ...draft.fromMca }, draft.options);
  if (options.stdout === 'ignore' && options.outputFile === undefined && options.outputDir === undefined) {
    throw new LaunchError('--output nocopy would lose all output: add file=PATH or dir=PATH');
  }
  if (draft.mapModifiers.length > 0) options.mapBy = [options.mapBy ?? '', ...draft.mapModifiers].join(':');
  const { env, forwardEnv = [] } = programs[0] ?? {};
  return { ...options, env, forwardEnv: [...(options.forwardEnv ?? []), ...forwardEnv], programs };
}
