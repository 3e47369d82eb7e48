/**
 * MCA parameters are the settings of PRRTE and Open MPI, given as `--prtemca KEY VALUE` or in the environment.
 * Each one that radixrun knows is another spelling of one of its options.
 */
import type { FlagGroup } from '../../../daemon/cli/flag.ts';
import { quote } from '../../../daemon/cli/kinds.ts';
import { assign } from '../../../daemon/cli/option.ts';
import { KEEPALIVE_OPTIONS } from '../../../daemon/cli/shared-options.ts';
import { scanFlags } from '../../../daemon/cli/scan.ts';
import { LaunchError } from '../../errors.ts';
import { parseBoolean, parseCount } from '../../options/values.ts';
import { type Apply, applyAsDefault, type Draft, fixed, type LaunchFlag, sameAs, set } from '../draft.ts';
import { forEachWordLine } from '../word-file.ts';
import { keepaliveIn } from './daemons.ts';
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

/** By a variable that only a scheduler's jobs have, the names of its components. */
const SCHEDULER_COMPONENTS = {
  SLURM_JOB_ID: ['slurm'],
  PBS_NODEFILE: ['tm', 'pbs'],
  LSB_JOBID: ['lsf'],
  PE_HOSTFILE: ['gridengine'],
};

function keepalive(part: keyof typeof KEEPALIVE_OPTIONS): Apply {
  return (draft, given) => assign(keepaliveIn(draft), part, KEEPALIVE_OPTIONS[part].kind, given);
}

/** The value of a key such as `plm` lists the components to use, or after `^` those not to use. */
function allowsScheduler({ env }: Draft, value: string): boolean {
  const [, components = SCHEDULER_COMPONENTS.SLURM_JOB_ID] =
    Object.entries(SCHEDULER_COMPONENTS).find(([variable]) => env[variable]) ?? [];
  const listed = value.replace(/^\^/, '').split(',');
  return components.some((name) => listed.includes(name)) !== value.startsWith('^');
}

/** For a key that is true or false. */
function when(apply: Apply): Apply {
  return (draft, given) => (parseBoolean(given.value, given.flag) ? apply(draft, given) : undefined);
}

function unlessNone(apply: Apply): Apply {
  return (draft, given) => (given.value === 'none' ? undefined : apply(draft, given));
}

function modifier(word: string): Apply {
  return ({ mapModifiers }) => void mapModifiers.push(word);
}

const withoutQrsh: Apply = ({ options, env }) => {
  if (env.PE_HOSTFILE) options.launcher = 'ssh';
};

const width: Apply = ({ defaults }, { flag, value }) => {
  if (parseCount(value, flag, 0) > 1) defaults.width = value;
};

const defaultSlots: Apply = (draft, given) => {
  if (/^\d+$/.test(given.value)) sameAs('defaultSlots')(draft, given);
  else if (given.value === 'hwthreads') draft.mapModifiers.push('hwtcpus');
  else if (given.value !== 'cores')
    draft.warnings.add(`${given.flag} is ignored: it must be a number, cores or hwthreads`);
};

/** `A=1;B`, which is `-x A=1 -x B`. */
const variableList: Apply = ({ options, fromMca }, { value }) => {
  const words = value.split(';').filter((word) => word !== '');
  const assigned = words.filter((word) => word.includes('=')).map((word) => word.split(/=(.*)/s));
  options.env = { ...fromMca.env, ...Object.fromEntries(assigned) };
  options.forwardEnv = words.filter((word) => !word.includes('='));
};

const verbose: Apply = (draft, given) => {
  if (!/^(?:0|none|false)$/i.test(given.value))
    fixed('logLevel', Number(given.value) < 5 ? 'info' : 'debug')(draft, given);
};

/** PRRTE has moved several keys between frameworks from one release to the next, so each has several names. */
const KEYS: readonly (readonly [RegExp, Apply])[] = [
  [/^(?:plm|prte|orte)_[sr]sh_agent$/, sameAs('sshAgent')],
  [/^plm_[sr]sh_args$/, sameAs('sshArgs')],
  [/^plm_[sr]sh_num_concurrent$/, sameAs('launchConcurrency')],
  [/^(?:prte_)?(?:rml|rml_base|routed)_radix$/, sameAs('radix')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_keepalive_time$/, keepalive('timeMs')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_keepalive_intvl$/, keepalive('intervalMs')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_keepalive_probes$/, keepalive('probes')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_if_include$/, sameAs('includeInterfaces')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_if_exclude$/, sameAs('excludeInterfaces')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_(?:static|dynamic)_ipv[46]_ports$/, sameAs('ports')],
  [/^rmaps_(?:default|base)_(?:mapping|schedule)_policy$/, sameAs('mapBy')],
  [/^rmaps_(?:default|base)_ranking_policy$/, sameAs('rankBy')],
  [/^hwloc_(?:default|base)_binding_policy$/, sameAs('bindTo')],
  [/^rmaps_base_oversubscribe$/, set('oversubscribe', parseBoolean)],
  [/^rmaps_base_no_oversubscribe$/, when(fixed('oversubscribe', false))],
  [/^rmaps_base_no_schedule_local$/, when(modifier('nolocal'))],
  [/^rmaps_base_bynode$/, when(fixed('mapBy', 'node'))],
  [/^rmaps_base_byslot$/, when(fixed('mapBy', 'slot'))],
  [/^rmaps_base_bycore$/, when(fixed('mapBy', 'core'))],
  [/^rmaps_(?:base|ppr)_pernode$/, when(fixed('ranksPerHost', 1))],
  [/^rmaps_(?:base|ppr)_n_pernode$/, sameAs('ranksPerHost')],
  [/^rmaps_(?:base|ppr)_n_persocket$/, set('mapBy', (count) => `ppr:${count}:socket`)],
  [/^rmaps_(?:base|ppr)_pattern$/, set('mapBy', (pattern) => `ppr:${pattern}`)],
  [/^rmaps_base_cpus_per_(?:proc|rank)$/, width],
  [/^(?:(?:orte|prte)_rankfile|rmaps_rank_file_path)$/, set('mapBy', (path) => `rankfile:file=${path}`)],
  [/^hwloc_base_bind_to_core$/, when(fixed('bindTo', 'core'))],
  [/^hwloc_base_bind_to_socket$/, when(fixed('bindTo', 'socket'))],
  [/^hwloc_(?:default|base)_(?:cpu_list|cpu_set|slot_list)$/, unlessNone(sameAs('cpuSet'))],
  [/^hwloc_(?:default|base)_use_hwthreads_as_cpus$/, when(modifier('hwtcpus'))],
  [/^(?:orte|prte)_default_hostfile$/, unlessNone(sameAs('hostfile'))],
  [/^(?:orte|prte)_default_dash_host$/, unlessNone(sameAs('hosts'))],
  [/^(?:orte|prte)_set_default_slots$/, defaultSlots],
  [/^(?:orte|prte)_startup_timeout$/, sameAs('launchTimeoutMs')],
  [/^mca_base_env_list$/, variableList],
  [/^plm_slurm_args$/, sameAs('slurmArgs')],
  [/^ras$/, (draft, { value }) => void (draft.options.ignoreAllocation = !allowsScheduler(draft, value))],
  [
    /^plm$/,
    (draft, { value }) => void (draft.options.launcher = allowsScheduler(draft, value) ? undefined : 'ssh'),
  ],
  [/^plm_[sr]sh_disable_qrsh$/, when(withoutQrsh)],
  [/_verbose$/, verbose],
];

function applyKey(draft: Draft, key: string, value: string, flag: string): void {
  const apply = KEYS.find(([pattern]) => pattern.test(key))?.[1];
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
    /^(?:plm|ras|oob|routed|orte|rmaps|hwloc)(?:_|$)/.test(key) &&
    KEYS.some(([pattern]) => pattern.test(key));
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
