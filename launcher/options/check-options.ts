/** Checks the options of `launch()`: each against its declaration, and then how they go together. */
import { longFlagOf } from '../../daemon/cli/flag.ts';
import { checkOptions, type OptionTable, withDefaults } from '../../daemon/cli/option.ts';
import { resolveSettings } from '../../lib/overlay/options.ts';
import { LaunchError } from '../errors.ts';
import { programsOf } from '../plan/programs.ts';
import { checkRecovery } from '../recovery/policy.ts';
import { checkSweep } from '../recovery/tasks/template.ts';
import { DVM_WIDE_OPTIONS } from './declared/daemons.ts';
import { type CheckedOptions, LAUNCH_OPTIONS } from './declared/index.ts';
import type { LaunchOptions } from './launch-options.ts';
import { withLaunchErrors } from './values.ts';

type Name = keyof LaunchOptions;

const PROGRAM_OPTIONS = Object.fromEntries(
  Object.entries(LAUNCH_OPTIONS).filter(([, option]) => 'perProgram' in option),
);

/** These shape the output, which a detached job leaves on the DVM. */
const FOR_ATTACH: readonly Name[] = ['tag', 'timestamp'];

/** The launcher itself carries these out while the job runs. */
const NEED_LAUNCHER: readonly Name[] = [
  'eventsFile',
  'journal',
  'chaos',
  'stdinTo',
  'preloadFiles',
  'preloadBinary',
  'preemptibleTries',
];

/** How a refusal spells the options that have no flag of their own. */
const SPELLINGS: Partial<Record<Name, string>> = {
  keepalive: '--keepalive-time, --keepalive-interval or --keepalive-probes',
  tag: '--tag-output',
  timestamp: '--output timestamp',
  stdinTo: '--stdin',
};

/** Throws a LaunchError for what is wrong whatever the hosts and files are. Fills in the declared defaults. */
export function checkLaunchOptions(options: LaunchOptions): CheckedOptions {
  withLaunchErrors(() => {
    checkOptions(LAUNCH_OPTIONS, options, 'launch()');
    for (const program of options.programs ?? []) checkOptions(PROGRAM_OPTIONS, program, 'a program');
    checkDvmOptions(options);
    checkRecovery(options);
    checkPrograms(options);
    resolveSettings({ keepalive: options.keepalive });
  });
  // This fails to compile if a declaration takes less than the field's type promises.
  return withDefaults(LAUNCH_OPTIONS, options);
}

function checkPrograms(options: LaunchOptions): void {
  if (options.programs && options.command) throw new LaunchError('give command or programs, not both');
  checkSweep(options);
  const programs = programsOf(options);
  if (programs.length === 0 || programs.some(({ command }) => !command?.[0])) {
    throw new LaunchError('no program to run was given');
  }
}

function checkDvmOptions(options: LaunchOptions): void {
  if (options.dvm !== undefined) {
    const dvmWide = Object.keys(DVM_WIDE_OPTIONS) as Name[];
    refuseAny(options, dvmWide, 'holds for the whole DVM, not for one job: give it to radixctl start');
    refuseAny(
      options,
      ['contactFile'],
      "is for a job that has no DVM: this one is found by its DVM's contact file",
    );
  } else if (options.queue === false)
    throw new LaunchError('--no-queue is for a job on a DVM: add --dvm FILE');
  if (options.detach && options.transport === 'ssh')
    throw new LaunchError('--transport ssh needs radixrun to stay: use nohup in place of --detach');
  if (!options.detach) return;
  const preloadBinary = options.preloadBinary || options.programs?.some((program) => program.preloadBinary);
  refuseAny(
    options,
    FOR_ATTACH,
    'shapes output, which --detach leaves on the DVM: give it to radixctl attach',
  );
  refuseAny(
    { ...options, preloadBinary },
    NEED_LAUNCHER,
    'needs radixrun to stay: use nohup in place of --detach',
  );
}

function refuseAny(options: LaunchOptions, names: readonly Name[], why: string): void {
  const name = names.find((each) => options[each] !== undefined && options[each] !== false);
  if (name === undefined) return;
  const option: OptionTable[string] = LAUNCH_OPTIONS[name];
  throw new LaunchError(`${option.names ? longFlagOf(option) : SPELLINGS[name]} (${name}) ${why}`);
}
