/** Reads `[options] program [args…] [: [options] program [args…]]…` into the options of `launch()`. */
import { DVM_FLAGS } from '../dvm-client/flags.ts';
import { OVERLAY_FLAG_OF } from '../dvm-client/options.ts';
import { LaunchError } from '../errors.ts';
import type { LaunchOptions, ProgramOptions } from '../options/launch-options.ts';
import { RECOVERY_FLAGS } from '../recovery/flags.ts';
import { type Draft, newDraft } from './draft.ts';
import { HOST_FLAGS, PLACEMENT_FLAGS } from './flags/hosts.ts';
import { applyMcaEnvironment, MCA_FLAGS, overlay } from './flags/mca.ts';
import { OUTPUT_FLAGS } from './flags/output.ts';
import { OVERLAY_FLAGS, REACH_FLAGS } from './flags/overlay.ts';
import { RANK_FLAGS } from './flags/ranks.ts';
import { UNSUPPORTED } from './flags/unsupported.ts';
import { type Given, type Option, type OptionGroup, scanOptions } from './scan.ts';

export interface CommandLine extends Pick<Draft, 'display' | 'json' | 'shows' | 'warnings'> {
  readonly options: LaunchOptions;
}

const shows = (what: NonNullable<Draft['shows']>) => (draft: Draft) => void (draft.shows = what);

export const RADIXRUN_FLAGS: readonly OptionGroup<Draft>[] = [
  HOST_FLAGS,
  PLACEMENT_FLAGS,
  RANK_FLAGS,
  OUTPUT_FLAGS,
  ...RECOVERY_FLAGS,
  DVM_FLAGS,
  REACH_FLAGS,
  OVERLAY_FLAGS,
  MCA_FLAGS,
  {
    title: 'About radixrun',
    options: [
      { names: ['h', 'help'], help: 'Show this text', apply: shows('help') },
      { names: ['V', 'version'], help: 'Show the version', apply: shows('version') },
      {
        names: ['completion'],
        help: 'Print a completion script for bash and zsh',
        apply: shows('completion'),
      },
    ],
  },
];

export function parseCommandLine(words: readonly string[], env: NodeJS.ProcessEnv): CommandLine {
  const draft = newDraft();
  applyMcaEnvironment(draft, env);
  const ambient = { ...draft.defaults };
  const programs: ProgramOptions[] = [];
  const placement = new Map<Option<Draft>, string>();
  for (let rest = words, more = true; more && !draft.shows; ) {
    const scan = scanOptions(rest, RADIXRUN_FLAGS, UNSUPPORTED);
    draft.program = {};
    for (const { option, given } of scan.found) {
      if (option.sameForAll) checkPlacement(placement, option, given, programs.length === 0);
      option.apply(draft, given);
    }
    const colon = scan.rest.indexOf(':');
    more = colon >= 0;
    const command = more ? scan.rest.slice(0, colon) : scan.rest;
    if (command.length === 0 && (more || programs.length > 0))
      throw new LaunchError('each side of ":" needs a program');
    programs.push({ ...draft.program, command });
    rest = scan.rest.slice(colon + 1);
  }
  if (draft.options.dvm !== undefined) dropOverlayDefaults(draft, ambient);
  return { ...draft, options: optionsOf(draft, programs) };
}

/** What the environment says of overlays is meant for radixctl start, and no mistake in a job on a DVM. */
function dropOverlayDefaults({ defaults }: Draft, ambient: LaunchOptions): void {
  for (const name of Object.keys(OVERLAY_FLAG_OF) as (keyof typeof OVERLAY_FLAG_OF)[]) {
    if (defaults[name] === ambient[name]) delete defaults[name];
  }
}

function checkPlacement(
  first: Map<Option<Draft>, string>,
  option: Option<Draft>,
  given: Given,
  isFirst: boolean,
): void {
  const value = given.value.toLowerCase();
  if (isFirst) first.set(option, value);
  else if (first.get(option) !== value) {
    throw new LaunchError(`${given.flag} holds for the whole job: give it once, before the first program`);
  }
}

/** The variables of the first program go to all. */
function optionsOf(draft: Draft, programs: readonly ProgramOptions[]): LaunchOptions {
  const options = overlay({ stdin: 'inherit', ...draft.defaults }, draft.options);
  if (options.stdout === 'ignore' && options.outputFile === undefined && options.outputDir === undefined) {
    throw new LaunchError('--output nocopy would lose all output: add file=PATH or dir=PATH');
  }
  if (draft.mapModifiers.length > 0) options.mapBy = [options.mapBy ?? '', ...draft.mapModifiers].join(':');
  const { env, forwardEnv = [] } = programs[0] ?? {};
  return { ...options, env, forwardEnv: [...(options.forwardEnv ?? []), ...forwardEnv], programs };
}
