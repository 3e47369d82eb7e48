/** PRRTE's MCA parameters. Each one that radixrun knows stands for a plain option. */
import { LaunchError } from '../../errors.ts';
import { parseBoolean, quote } from '../../options/values.ts';
import { type Apply, type Draft, fixed, ignored, set, text } from '../draft.ts';
import type { OptionGroup } from '../scan.ts';
import { OVERLAY_FLAGS, REACH_FLAGS } from './overlay.ts';
import { setVariable } from './ranks.ts';

/** Of Open MPI's variables only those for placement count: packagers set the others to suit their own mpirun. */
const IN_ENVIRONMENT =
  /^(?:PRTE_MCA_(.+)|OMPI_MCA_(rmaps_base_(?:oversubscribe|\w+_policy)|hwloc_base_binding_policy))$/;

function plain(name: string): Apply {
  return (draft, given) => {
    const options = [...REACH_FLAGS.options, ...OVERLAY_FLAGS.options];
    options.find(({ names }) => names.includes(name))?.apply(draft, given);
  };
}

/** A framework's value lists the components to use, or after `^` those not to. */
function allowsSlurm(value: string): boolean {
  return value.replace(/^\^/, '').split(',').includes('slurm') !== value.startsWith('^');
}

const verbose: Apply = (draft, given) => {
  if (!/^(?:0|none|false)$/i.test(given.value))
    fixed('logLevel', Number(given.value) < 5 ? 'info' : 'debug')(draft, given);
};

/** PRRTE has moved several keys between frameworks from one release to the next, so each has several names. */
const KEYS: readonly (readonly [RegExp, Apply])[] = [
  [/^(?:plm|prte|orte)_[sr]sh_agent$/, plain('ssh-agent')],
  [/^plm_[sr]sh_args$/, plain('ssh-args')],
  [/^plm_[sr]sh_num_concurrent$/, plain('launch-concurrency')],
  [/^(?:prte_)?(?:rml|rml_base|routed)_radix$/, plain('radix')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_keepalive_time$/, plain('keepalive-time')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_keepalive_intvl$/, plain('keepalive-interval')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_keepalive_probes$/, plain('keepalive-probes')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_if_include$/, plain('include-interfaces')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_if_exclude$/, plain('exclude-interfaces')],
  [/^(?:prte|prte_oob|oob|oob_tcp)_(?:static|dynamic)_ipv[46]_ports$/, plain('ports')],
  [/^rmaps_(?:default|base)_mapping_policy$/, text('mapBy')],
  [/^rmaps_(?:default|base)_ranking_policy$/, text('rankBy')],
  [/^hwloc_(?:default|base)_binding_policy$/, text('bindTo')],
  [/^rmaps_base_oversubscribe$/, set('oversubscribe', parseBoolean)],
  [/^ras$/, ({ options }, { value }) => void (options.ignoreAllocation = !allowsSlurm(value))],
  [/^plm$/, ({ options }, { value }) => void (options.launcher = allowsSlurm(value) ? undefined : 'ssh')],
  [/_verbose$/, verbose],
];

function applyKey(draft: Draft, key: string, value: string, flag: string): void {
  const apply = KEYS.find(([pattern]) => pattern.test(key))?.[1];
  if (!apply) draft.warnings.add(`the MCA parameter ${quote(key)} means nothing to radixrun, and is ignored`);
  else if (value !== '') {
    const given: Draft = { ...draft, options: {} };
    apply(given, { flag, value, second: '' });
    overlay(draft.defaults, given.options);
  }
}

/** Puts `over` on top of `under`. The parts of the keepalive are settings of their own. */
export function overlay(under: Draft['options'], over: Draft['options']): Draft['options'] {
  const keepalive = { ...(under.keepalive as object), ...(over.keepalive as object) };
  return Object.assign(under, over, (under.keepalive ?? over.keepalive) && { keepalive });
}

export function applyMcaEnvironment(draft: Draft, env: NodeJS.ProcessEnv): void {
  for (const [name, value = ''] of Object.entries(env)) {
    const [, prte, key = prte] = IN_ENVIRONMENT.exec(name) ?? [];
    if (key !== undefined) applyKey(draft, key, value, name);
  }
}

export const MCA_FLAGS: OptionGroup<Draft> = {
  title: 'For scripts written for prterun and mpirun',
  options: [
    {
      names: ['prtemca'],
      values: ['KEY', 'VALUE'],
      help: 'The twin of an option above, such as plm_ssh_agent. PRTE_MCA_KEY does the same',
      takesEmpty: true,
      apply: (draft, { flag, value, second }) => applyKey(draft, value, second, `${flag} ${value}`),
    },
    {
      names: ['mca', 'gmca', 'omca', 'gomca'],
      values: ['KEY', 'VALUE'],
      help: 'Set OMPI_MCA_KEY for the ranks',
      takesEmpty: true,
      apply(draft, { flag, value: key, second: value }) {
        setVariable(draft, `OMPI_MCA_${key}`, value);
        if (key === 'mca_base_env_list') throw new LaunchError(`${flag} ${key} is not supported: use -x`);
        // Under mpirun 4 this option also set the launcher's own parameters.
        const isOurs =
          /^(?:plm|ras|oob|routed|orte|rmaps|hwloc)(?:_|$)/.test(key) &&
          KEYS.some(([pattern]) => pattern.test(key));
        if (isOurs) applyKey(draft, key, value, `${flag} ${key}`);
      },
    },
    {
      names: ['pmixmca', 'gpmixmca'],
      values: ['KEY', 'VALUE'],
      takesEmpty: true,
      apply: (draft, { value, second }) => setVariable(draft, `PMIX_MCA_${value}`, second),
    },
    { names: ['allow-run-as-root'], help: 'Accepted, and not needed', apply: ignored },
    { names: ['show-progress', 'noprefix', 'hetero-nodes'], apply: ignored },
  ],
};
