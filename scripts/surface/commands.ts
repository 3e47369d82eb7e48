// The commands and their options.
import { flagOf } from '../../dist/daemon/completion.js';
import { RADIXD_MANUAL } from '../../dist/daemon/radixd/arguments.js';
import { RADIXRUN_FLAGS } from '../../dist/launcher/cli/command-line.js';
import { groupsOf, OWN_OPTIONS } from '../../dist/launcher/ctl/command-line.js';
import { COMMANDS } from '../../dist/launcher/ctl/commands.js';

/** The tables also have the spellings that the help leaves out. */
function optionsIn(groups) {
  return groups
    .flatMap(({ options }) => options)
    .map(({ names, values = [] }) => [...names.map(flagOf), ...values].join(' '))
    .sort();
}

/** A map from `radixd` or `radixctl wait JOB` to its options, each with its spellings and values. */
export function commandOptions() {
  return new Map([
    ['radixrun', optionsIn(RADIXRUN_FLAGS)],
    ['radixctl', optionsIn([{ options: OWN_OPTIONS }])],
    ...COMMANDS.map((command) => [
      `radixctl ${command.name} ${command.operands}`.trimEnd(),
      optionsIn(groupsOf(command)),
    ]),
    ['radixd', optionsIn(RADIXD_MANUAL.groups)],
  ]);
}
