/** The MCA parameters that radixrun knows. Each is another spelling of one of its options. */
import { assign } from '../../../daemon/cli/option.ts';
import { KEEPALIVE_OPTIONS } from '../../../daemon/cli/shared-options.ts';
import { parseBoolean, parseCount } from '../../options/values.ts';
import { type Apply, type Draft, fixed, sameAs, set } from '../draft.ts';
import { keepaliveIn } from './daemons.ts';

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

/** Undefined for a key that radixrun does not know. */
export function meaningOfKey(key: string): Apply | undefined {
  return KEYS.find(([pattern]) => pattern.test(key))?.[1];
}
