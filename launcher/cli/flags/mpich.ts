/** The options of MPICH's mpiexec, which Intel MPI and MVAPICH have too, and the habits that come with them. */
import type { FlagGroup } from '../../../daemon/cli/flag.ts';
import { quote } from '../../../daemon/cli/kinds.ts';
import { assign } from '../../../daemon/cli/option.ts';
import type { AgentName } from '../../agents/index.ts';
import { LaunchError } from '../../errors.ts';
import { HOST_OPTIONS, PLACEMENT_OPTIONS } from '../../options/declared/hosts.ts';
import { parseChoice } from '../../options/values.ts';
import { type Apply, type Draft, fixed, ignored, type LaunchFlag, sameAs, set } from '../draft.ts';

const BOOTSTRAPS = {
  ssh: 'ssh',
  rsh: 'ssh',
  fork: 'local',
  slurm: 'slurm',
  pbs: 'pbs',
  pbsdsh: 'pbs',
  lsf: 'lsf',
  blaunch: 'lsf',
  sge: 'sge',
} as const satisfies Record<string, AgentName>;

const bootstrap: Apply = ({ options }, { flag, value }) => {
  const name = parseChoice(value, flag, Object.keys(BOOTSTRAPS) as (keyof typeof BOOTSTRAPS)[]);
  options.launcher = BOOTSTRAPS[name];
  if (name === 'rsh') options.sshAgent ??= 'rsh';
};

/** Where `-env` and its kin keep their values: with the job for those that begin with g, or with one program. */
type Holder = (draft: Draft) => Draft['own'];

const ofJob: Holder = ({ options }) => options;
const ofProgram: Holder = ({ own }) => own;

function setVariable(holderIn: Holder): Apply {
  return (draft, { flag, value: name, second: value }) => {
    if (name === '') throw new LaunchError(`${flag} takes a name and a value, not ${quote(name)}`);
    const holder = holderIn(draft);
    holder.env = { ...holder.env, [name]: value };
  };
}

function forward(holderIn: Holder, namesIn: (value: string) => string[]): Apply {
  return (draft, { value }) => {
    const holder = holderIn(draft);
    holder.forwardEnv = [...(holder.forwardEnv ?? []), ...namesIn(value)];
    (holder === draft.own ? draft.own : draft.mpich).choosesVariables = true;
  };
}

const all = (): string[] => ['*'];
const none = (): string[] => [];
const listed = (list: string): string[] => list.split(',').filter((name) => name !== '');

const VARIABLE = { values: ['NAME', 'VALUE'], takesEmpty: true, takesAssignment: true };

const FLAGS: readonly LaunchFlag[] = [
  {
    names: ['f'],
    values: ['FILE'],
    help: 'A hostfile, in which a host without a count has one slot',
    apply({ program, options }, given) {
      assign(program, 'hostfile', HOST_OPTIONS.hostfile.kind, given);
      options.defaultSlots ??= 1;
    },
  },
  { names: ['genv'], ...VARIABLE, help: 'Set a variable for all programs', apply: setVariable(ofJob) },
  { names: ['env'], ...VARIABLE, help: 'Set a variable for one program', apply: setVariable(ofProgram) },
  {
    names: ['genvlist'],
    values: ['LIST'],
    help: 'Pass on only these variables',
    apply: forward(ofJob, listed),
  },
  { names: ['genvall'], apply: forward(ofJob, all) },
  { names: ['genvnone'], apply: forward(ofJob, none) },
  { names: ['envlist'], values: ['LIST'], apply: forward(ofProgram, listed) },
  { names: ['envall'], apply: forward(ofProgram, all) },
  { names: ['envnone'], apply: forward(ofProgram, none) },
  { names: ['l', 'prepend-rank'], help: 'Start each line with [rank]', apply: fixed('tag', 'short') },
  { names: ['bootstrap'], values: ['KIND'], help: 'As --launcher; also rsh and fork', apply: bootstrap },
  { names: ['bootstrap-exec', 'launcher-exec'], values: ['COMMAND'], apply: sameAs('sshAgent') },
  { names: ['iface'], values: ['NAME'], apply: sameAs('includeInterfaces') },
  { names: ['rmk'], values: ['NAME'], apply: set('ignoreAllocation', (name) => name === 'user') },
  { names: ['gwdir'], values: ['DIR'], apply: set('cwd', (path) => path) },
  {
    names: ['perhost'],
    values: ['N'],
    apply: ({ program }, given) =>
      assign(program, 'ranksPerHost', PLACEMENT_OPTIONS.ranksPerHost.kind, given),
  },
  { names: ['configfile'], values: ['FILE'], apply: (draft, { value }) => void (draft.programFile = value) },
  { names: ['rr'], apply: fixed('mapBy', 'node') },
  { names: ['gpus-per-proc'], values: ['N'], apply: sameAs('gpusPerRank') },
  { names: ['disable-auto-cleanup'], apply: fixed('onFailure', 'continue') },
  { names: ['skip-launch-node'], apply: ({ mapModifiers }) => void mapModifiers.push('nolocal') },
  { names: ['disable-x', 'disable-hostname-propagation'], apply: ignored },
];

export const MPICH_FLAGS: FlagGroup<LaunchFlag> = {
  title: "For scripts written for MPICH's mpiexec",
  options: FLAGS.map((flag) => ({ ...flag, isMpichs: true })),
};

/** radixrun has these names as its own too, so they say how ranks are placed and nothing of variables. */
const PLACING_SPELLINGS = ['-hosts', '-ppn'];

/** Call it for each flag of a command line, with the spelling that was typed. */
export function noteMpichFlag({ mpich }: Draft, { isMpichs }: LaunchFlag, typed: string): void {
  mpich.placesRanks ||= isMpichs || PLACING_SPELLINGS.includes(typed);
  mpich.passesVariables ||= isMpichs;
}

/** Under this name the command stands in for any MPI's, so it refuses nothing that one of them would run. */
export function noteCommandName({ mpich }: Draft, name: string): void {
  if (/^mpiexec(?:\.hydra|\.mpich)?$/.test(name))
    Object.assign(mpich, { placesRanks: true, passesVariables: true });
}
