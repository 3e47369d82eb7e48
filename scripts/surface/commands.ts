// The commands and their options.
import { flagOf } from '../../daemon/cli/flag.ts';
import { RADIXD_MANUAL } from '../../daemon/radixd/arguments.ts';
import { RADIXRUN_FLAGS } from '../../launcher/cli/command-line.ts';
import { groupsOf, OWN_OPTIONS } from '../../launcher/ctl/command-line.ts';
import { COMMANDS } from '../../launcher/ctl/commands.ts';

interface OptionGroup {
  readonly options: readonly { readonly names: readonly string[]; readonly values?: readonly string[] }[];
}

/** The tables also have the spellings that the help leaves out. */
function optionsIn(groups: readonly OptionGroup[]): string[] {
  return groups
    .flatMap(({ options }) => options)
    .map(({ names, values = [] }) => [...names.map(flagOf), ...values].join(' '))
    .sort();
}

/** A map from `radixd` or `radixctl wait JOB` to its options, each with its spellings and values. */
export function commandOptions(): Map<string, string[]> {
  return new Map<string, string[]>([
    ['radixrun', optionsIn(RADIXRUN_FLAGS)],
    ['radixctl', optionsIn([{ options: OWN_OPTIONS }])],
    ...COMMANDS.map((command): [string, string[]] => [
      `radixctl ${command.name} ${command.operands}`.trimEnd(),
      optionsIn(groupsOf(command)),
    ]),
    ['radixd', optionsIn(RADIXD_MANUAL.groups)],
  ]);
}
