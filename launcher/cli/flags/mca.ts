/** MCA parameters are the settings of PRRTE and Open MPI. They come from flags, from files and from the environment. */
import type { FlagGroup } from '../../../daemon/cli/flag.ts';
import { quote } from '../../../daemon/cli/kinds.ts';
import { scanFlags } from '../../../daemon/cli/scan.ts';
import { LaunchError } from '../../errors.ts';
import { type Apply, applyAsDefault, type Draft, type LaunchFlag } from '../draft.ts';
import { forEachWordLine } from '../word-file.ts';
import { meaningOfKey } from './mca-keys.ts';
import { RANK_FLAGS, setVariable } from './ranks.ts';

/** Of Open MPI's variables only these count, because packagers set the others to suit their own mpirun. */
const FOR_HOSTS_AND_LIMITS = [
  '(?:orte|prte)_(?:default_\\w+|rankfile|set_default_slots|max_vm_size|startup_timeout|allocation_required|soft_locations)',
  'rmaps_\\w+',
  'hwloc_(?:base|default)_(?:bind\\w+|cpu_\\w+|slot_list|use_hwthreads_as_cpus)',
  'ras',
  'plm_slurm_args',
  'mca_base_env_list',
];

const IN_ENVIRONMENT = new RegExp(`^(?:PRTE_MCA_(.+)|OMPI_MCA_(${FOR_HOSTS_AND_LIMITS.join('|')}))$`);

function applyKey(draft: Draft, key: string, value: string, flag: string): void {
  const apply = meaningOfKey(key);
  if (!apply) draft.warnings.add(`the MCA parameter ${quote(key)} means nothing to radixrun, and is ignored`);
  else if (value !== '') applyAsDefault(draft, apply, flag, value);
}

export function applyMcaEnvironment(draft: Draft): void {
  for (const [name, value = ''] of Object.entries(draft.env)) {
    const [, prte, key = prte] = IN_ENVIRONMENT.exec(name) ?? [];
    if (key !== undefined) applyKey(draft, key, value, name);
  }
}

export const PRTEMCA_FLAG: LaunchFlag = {
  names: ['prtemca'],
  values: ['KEY', 'VALUE'],
  help: 'The twin of an option above, such as plm_ssh_agent. PRTE_MCA_KEY does the same',
  takesEmpty: true,
  apply: (draft, { flag, value, second }) => applyKey(draft, value, second, `${flag} ${value}`),
};

function setParameter(draft: Draft, key: string, value: string, flag: string): void {
  setVariable(draft, `OMPI_MCA_${key}`, value);
  // Under mpirun 4 this option also set the launcher's own parameters.
  const isOurs =
    /^(?:plm|ras|oob|routed|orte|rmaps|hwloc)(?:_|$)/.test(key) && meaningOfKey(key) !== undefined;
  if (isOurs || IN_ENVIRONMENT.test(`OMPI_MCA_${key}`)) applyKey(draft, key, value, `${flag} ${key}`);
}

const PARAMETER_FLAGS: readonly LaunchFlag[] = [
  PRTEMCA_FLAG,
  {
    names: ['mca', 'gmca', 'omca', 'gomca'],
    values: ['KEY', 'VALUE'],
    help: 'Set OMPI_MCA_KEY for the ranks',
    takesEmpty: true,
    apply: (draft, { flag, value, second }) => setParameter(draft, value, second, flag),
  },
  {
    names: ['pmixmca', 'gpmixmca'],
    values: ['KEY', 'VALUE'],
    takesEmpty: true,
    apply: (draft, { value, second }) => setVariable(draft, `PMIX_MCA_${value}`, second),
  },
];

/** A line of the file is `KEY = VALUE`, or has options that set parameters and variables. */
const tune: Apply = (draft, { flag, value: paths }) => {
  const flags = [...PARAMETER_FLAGS, ...RANK_FLAGS.options.filter(({ names }) => names.includes('x'))];
  const readLine = (words: string[]): void => {
    const [, key, value = ''] = /^(\w+) ?= ?(.*)$/s.exec(words.join(' ')) ?? [];
    if (key !== undefined) return setParameter(draft, key, value, flag);
    const { found, rest } = scanFlags(words, flags);
    if (rest[0] !== undefined) throw new LaunchError(`${quote(rest[0])} is not KEY=VALUE, --mca or -x`);
    for (const each of found) each.flag.apply(draft, each.given);
  };
  for (const path of paths.split(',')) forEachWordLine(path, 'file of parameters', readLine);
};

export const MCA_FLAGS: FlagGroup<LaunchFlag> = {
  title: 'For scripts written for prterun and mpirun',
  options: [
    ...PARAMETER_FLAGS,
    { names: ['tune', 'am'], values: ['FILES'], help: 'Read --mca and -x options from files', apply: tune },
    {
      names: ['default-hostfile'],
      values: ['FILE'],
      apply: (draft, { flag, value }) => applyKey(draft, 'prte_default_hostfile', value, flag),
    },
  ],
};
