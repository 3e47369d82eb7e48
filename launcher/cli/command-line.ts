/** Turns a command line, and the environment that it is run in, into the options of `launch()`. */
import { COMPLETION_FLAG, type FlagGroup, flagsIn, HELP_FLAG, VERSION_FLAG } from '../../daemon/cli/flag.ts';
import { LaunchError } from '../errors.ts';
import { DVM_OPTIONS, DVM_WIDE_OPTIONS } from '../options/declared/daemons.ts';
import { FAILURE_OPTIONS, REPLACEMENT_OPTIONS, TASK_OPTIONS } from '../options/declared/recovery.ts';
import type { LaunchOptions, ProgramOptions } from '../options/launch-options.ts';
import { withLaunchErrors } from '../options/values.ts';
import { type Draft, declaredFlags, type LaunchFlag, newDraft, override } from './draft.ts';
import { applyEnvironment } from './environment.ts';
import { OVERLAY_FLAGS, REACH_FLAGS } from './flags/daemons.ts';
import { HOST_FLAGS, PLACEMENT_FLAGS } from './flags/hosts.ts';
import { MCA_FLAGS } from './flags/mca.ts';
import { MPICH_FLAGS, noteCommandName } from './flags/mpich.ts';
import { OUTPUT_FLAGS } from './flags/output.ts';
import { PRTERUN_FLAGS } from './flags/prterun.ts';
import { RANK_FLAGS } from './flags/ranks.ts';
import { OF_TORCHRUN } from './flags/torchrun.ts';
import { UNSUPPORTED } from './flags/unsupported.ts';
import { VARIABLE_FLAGS } from './flags/variables.ts';
import { ProgramReader, type ReadProgram } from './programs.ts';

export interface CommandLine
  extends Pick<Draft, 'display' | 'json' | 'quiet' | 'pidFile' | 'shows' | 'warnings'> {
  readonly options: LaunchOptions;
}

/** In the order of the help. */
export const RADIXRUN_FLAGS: readonly FlagGroup<LaunchFlag>[] = [
  HOST_FLAGS,
  PLACEMENT_FLAGS,
  { ...RANK_FLAGS, options: [...RANK_FLAGS.options, ...VARIABLE_FLAGS] },
  OUTPUT_FLAGS,
  { title: 'Failures', options: declaredFlags(FAILURE_OPTIONS) },
  { title: 'Replacing hosts', options: declaredFlags(REPLACEMENT_OPTIONS) },
  { title: 'Task lists', options: declaredFlags(TASK_OPTIONS) },
  { title: 'On daemons that stay (see radixctl start)', options: declaredFlags(DVM_OPTIONS) },
  REACH_FLAGS,
  OVERLAY_FLAGS,
  { ...MCA_FLAGS, options: [...MCA_FLAGS.options, ...PRTERUN_FLAGS] },
  MPICH_FLAGS,
  { title: 'About radixrun', options: [HELP_FLAG, VERSION_FLAG, COMPLETION_FLAG] },
];

const FOREIGN_FLAGS = new Map([...UNSUPPORTED, ...OF_TORCHRUN]);

/** `name` is the one by which the command was called. Throws a LaunchError for a mistake. */
export function parseCommandLine(
  words: readonly string[],
  env: NodeJS.ProcessEnv,
  name = 'radixrun',
): CommandLine {
  return withLaunchErrors(() => {
    const draft = newDraft(env);
    noteCommandName(draft, name);
    applyEnvironment(draft);
    const fromEnvironment = { ...draft.fromMca };
    const programs = new ProgramReader(draft, flagsIn(RADIXRUN_FLAGS), FOREIGN_FLAGS).read(words);
    if (draft.options.dvm !== undefined) dropDvmWide(draft, fromEnvironment);
    dropOverruled(draft, programs[0]?.options ?? {});
    return { ...draft, options: optionsOf(draft, programs) };
  });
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

/** Default hosts, and a default count for each, are for a command line that says nothing of its own about them. */
function dropOverruled({ options, fromMca, mpich }: Draft, first: ProgramOptions): void {
  const mapBy = options.mapBy ?? fromMca.mapBy ?? '';
  if (
    (first.hosts ?? first.hostfile ?? options.localHosts ?? options.dvm) !== undefined ||
    /file=/i.test(mapBy)
  ) {
    if (fromMca.hostfile !== undefined && fromMca.defaultSlots === 1) delete fromMca.defaultSlots;
    delete fromMca.hosts;
    delete fromMca.hostfile;
  }
  if (mapBy !== '') delete fromMca.ranksPerHost;
  mpich.placesRanks ||= mpich.hostfile !== undefined && fromMca.hostfile === mpich.hostfile;
}

/** As with prterun, the variables that are given to the first program go to all programs. */
function optionsOf(draft: Draft, programs: readonly ReadProgram[]): LaunchOptions {
  const { fromMca, mapModifiers } = draft;
  const options = override({ stdin: 'inherit', ...fromMca }, draft.options);
  if (options.stdout === 'ignore' && options.outputFile === undefined && options.outputDir === undefined) {
    throw new LaunchError('--output nocopy would lose all output: add file=PATH or dir=PATH');
  }
  const { width } = draft.defaults;
  if (width && !/\bpe=/i.test([options.mapBy, ...mapModifiers].join())) mapModifiers.push(`pe=${width}`);
  if (draft.mpich.placesRanks) placeAsMpich(options, mapModifiers);
  if (mapModifiers.length > 0) options.mapBy = [options.mapBy ?? '', ...mapModifiers].join(':');
  const { env, forwardEnv = [], editEnv } = programs[0]?.options ?? {};
  return {
    ...options,
    env: (options.env ?? env) && { ...fromMca.env, ...options.env, ...env },
    forwardEnv: [...(fromMca.forwardEnv ?? []), ...(draft.options.forwardEnv ?? []), ...forwardEnv],
    editEnv,
    programs: programs.map((program, index) => programOf(draft, program, index === 0)),
  };
}

/** mpiexec never lacks slots: it goes round the hosts again. On a DVM a job waits for its slots all the same. */
function placeAsMpich(options: Draft['options'], modifiers: readonly string[]): void {
  const isDecided =
    /oversubscribe/i.test([options.mapBy, ...modifiers].join()) || options.oversubscribe !== undefined;
  if (isDecided || options.dvm !== undefined) return;
  if (options.mapBy === undefined && options.rankBy === undefined) options.mapBy = 'cycle';
  else options.oversubscribe = true;
}

function programOf({ mpich }: Draft, { options, own }: ReadProgram, isFirst: boolean): ProgramOptions {
  const passesAll = mpich.passesVariables && !mpich.choosesVariables && !own.choosesVariables;
  const forwardEnv = [...(options.forwardEnv ?? []), ...(own.forwardEnv ?? []), ...(passesAll ? ['*'] : [])];
  // The first program's edits are the job's, and would be made twice.
  const { editEnv, ...others } = options;
  return {
    ...others,
    ...(editEnv && !isFirst && { editEnv }),
    ...(own.env && { env: { ...options.env, ...own.env } }),
    ...(forwardEnv.length > 0 && { forwardEnv }),
  };
}
