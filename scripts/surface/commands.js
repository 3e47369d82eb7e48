// The commands and their options.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { RADIXRUN_FLAGS } from '../../dist/launcher/cli/command-line.js';
import { flagOf } from '../../dist/launcher/cli/scan.js';
import { groupsOf, OWN_OPTIONS } from '../../dist/launcher/ctl/command-line.js';
import { COMMANDS } from '../../dist/launcher/ctl/commands.js';

/** The tables also have the spellings that the help leaves out. */
function optionsIn(groups) {
  return groups
    .flatMap(({ options }) => options)
    .map(({ names, values = [] }) => [...names.map(flagOf), ...values].join(' '))
    .sort();
}

async function radixdOptions() {
  const path = fileURLToPath(new URL('../../dist/bin/radixd.cjs', import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [path, '--help']);
  const rows = stdout.matchAll(/^ {2}(?: {4})?(-\w(?:, --[\w-]+)?|--[\w-]+)/gm);
  return [...rows].map(([, names]) => names.replace(',', '')).sort();
}

/** A map from `radixd` or `radixctl wait JOB` to its options, each with its spellings and values. */
export async function commandOptions() {
  return new Map([
    ['radixrun', optionsIn(RADIXRUN_FLAGS)],
    ['radixctl', optionsIn([{ options: OWN_OPTIONS }])],
    ...COMMANDS.map((command) => [
      `radixctl ${command.name} ${command.operands}`.trimEnd(),
      optionsIn(groupsOf(command)),
    ]),
    ['radixd', await radixdOptions()],
  ]);
}
