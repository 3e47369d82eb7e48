/**
 * MCA parameters are the settings of PRRTE and Open MPI, given as `--prtemca KEY VALUE` or in the environment.
 * Each one that radixrun knows is another spelling of one of its options.
 */
import type { FlagGroup } from '../../../daemon/cli/flag.ts';
import { quote } from '../../../daemon/cli/kinds.ts';
import { assign } from '../../../daemon/cli/option.ts';
import { KEEPALIVE_OPTIONS } from '../../../daemon/cli/shared-options.ts';
import { LaunchError } from '../../errors.ts';
import { parseBoolean } from '../../options/values.ts';
import { type Apply, type Draft, fixed, ignored, type LaunchFlag, override, sameAs, set } from '../draft.ts';
import { keepaliveIn } from './daemons.ts';
import { setVariable } from './ranks.ts';

/** Of Open MPI's variables only those for placement count, because packagers set the others to suit their own mpirun. */
const IN_ENVIRONMENT =
  /^(?:PRTE_MCA_(.+)|OMPI_MCA_(rmaps_base_(?:oversubscribe|\w+_policy)|hwloc_base_binding_policy))$/;

function keepalive(part: keyof typeof KEEPALIVE_OPTIONS): Apply {
  return (draft, given) => assign(keepaliveIn(draft), part, KEEPALIVE_OPTIONS[part].kind, given);
}

/** The value of a key such as `plm` lists the components to use, or after `^` those not to use. */
function allowsSlurm(value: string): boolean {
  return value.replace(/^\^/, '').split(',').includes('slurm') !== value.startsWith('^');
}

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
  [/^rmaps_(?:default|base)_mapping_policy$/, sameAs('mapBy')],
  [/^rmaps_(?:default|base)_ranking_policy$/, sameAs('rankBy')],
  [/^hwloc_(?:default|base)_binding_policy$/, sameAs('bindTo')],
  [/^rmaps_base_oversubscribe$/, set('oversubscribe', parseBoolean)],
  [/^ras$/, ({ options }, { value }) => void (options.ignoreAllocation = !allowsSlurm(value))],
  [/^plm$/, ({ options }, { value }) => void (options.launcher = allowsSlurm(value) ? undefined : 'ssh')],
  [/_verbose$/, verbose],
];

function applyKey(draft: Draft, key: string, value: string, flag: string): void {
  const apply = KEYS.find(([pattern]) => pattern.test(key))?.[1];
  if (!apply) draft.warnings.add(`the MCA parameter ${quote(key)} means nothing to radixrun, and is ignored`);
  else if (value !== '') {
    const scratch: Draft = { ...draft, options: {} };
    apply(scratch, { flag, value, second: '' });
    override(draft.fromMca, scratch.options);
  }
}

export function applyMcaEnvironment(draft: Draft, env: NodeJS.ProcessEnv): void {
  for (const [name, value = ''] of Object.entries(env)) {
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

export const MCA_FLAGS: FlagGroup<LaunchFlag> = {
  title: 'For scripts written for prterun and mpirun',
  options: [
    PRTEMCA_FLAG,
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
