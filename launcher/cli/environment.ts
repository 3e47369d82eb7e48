/**
 * The variables by which mpirun and mpiexec are told their hosts, placement and limits. Those that say how to log in
 * or which network to use are left alone, because sites and Slurm set them to suit one MPI's own launcher.
 */
import { quote } from '../../daemon/cli/kinds.ts';
import { LaunchError } from '../errors.ts';
import { parseCount, withLaunchErrors } from '../options/values.ts';
import { type Apply, applyAsDefault, type Draft, sameAs, set } from './draft.ts';
import { applyMcaEnvironment } from './flags/mca.ts';

const hostfile: Apply = ({ options }, { value }) =>
  void Object.assign(options, { hostfile: value, defaultSlots: 1 });

const mpichHostfile: Apply = (draft, given) => {
  hostfile(draft, given);
  draft.mpich.hostfile = given.value;
};

/** MPICH takes a number below 1 for no limit. */
const timeout: Apply = (draft, given) => {
  if (!(Number(given.value) <= 0)) sameAs('timeoutMs')(draft, given);
};

/** `10000:10100`, and `0:0` for any. */
const ports = set('ports', (range, flag) => {
  const [, first, last] = /^\s*(\d+)\s*:\s*(\d+)\s*$/.exec(range) ?? [];
  if (first === undefined) throw new LaunchError(`${flag} must be like 10000:10100, not ${quote(range)}`);
  return Number(first) === 0 ? undefined : `${first}-${last}`;
});

const perHost: Apply = ({ options, mpich }, { flag, value }) => {
  if (/^all(?:cores)?$/i.test(value)) return;
  options.ranksPerHost = parseCount(value, flag);
  mpich.placesRanks = true;
};

const kernel = set('ignoreAllocation', (name) => name === 'user');

function advise(flag: string): Apply {
  return ({ warnings }, { flag: name }) => void warnings.add(`${name} is ignored: use ${flag}`);
}

/** A later one overrides an earlier. */
const VARIABLES: Readonly<Record<string, Apply>> = {
  LOADL_HOSTFILE: hostfile,
  COBALT_NODEFILE: hostfile,
  I_MPI_HYDRA_HOST_FILE: mpichHostfile,
  HYDRA_HOST_FILE: mpichHostfile,
  I_MPI_HYDRA_RMK: kernel,
  HYDRA_RMK: kernel,
  I_MPI_PERHOST: perHost,
  I_MPI_JOB_TIMEOUT: timeout,
  I_MPI_MPIEXEC_TIMEOUT: timeout,
  MPIEXEC_TIMEOUT: timeout,
  I_MPI_JOB_STARTUP_TIMEOUT: sameAs('launchTimeoutMs'),
  I_MPI_PORT_RANGE: ports,
  MPIEXEC_PORT_RANGE: ports,
  MPIEXEC_PORTRANGE: ports,
  MPICH_PORT_RANGE: ports,
  MPIR_CVAR_PORT_RANGE: ports,
  MPIR_CVAR_CH3_PORT_RANGE: ports,
  HYDRA_BINDING: advise('--bind-to'),
  HYDRA_MAPPING: advise('--map-by'),
  HYDRA_CONFIG_FILE: advise('--tune or --app'),
  HYDRA_LAUNCHER_SSH_LIMIT: advise('--launch-concurrency'),
  MPIEXEC_UNIVERSE_SIZE: advise('-n'),
};

export function applyEnvironment(draft: Draft): void {
  for (const [name, apply] of Object.entries(VARIABLES)) {
    const value = draft.env[name];
    try {
      if (value) withLaunchErrors(() => applyAsDefault(draft, apply, name, value));
    } catch (error) {
      // The value may be a good one for the launcher that it was set for.
      if (!(error instanceof LaunchError)) throw error;
      draft.warnings.add(`${error.message}, so it is ignored`);
    }
  }
  applyMcaEnvironment(draft);
}
