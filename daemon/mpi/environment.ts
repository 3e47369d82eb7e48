// The variables by which a rank's library finds its daemon. Every rank is offered all three protocols.

import type { Environment } from '../jobs/environment.ts';
import { SERVER_VARIABLE } from './client/wire.ts';
import { SERVER } from './pmix/session.ts';

/** Left by an outer launcher, any of these would lead a rank to that one's server. */
const FOREIGN =
  /^(?:PMI_(?:PORT|ID|JOBID|SPAWNED)$|PMIX_(?:SERVER_|SECURITY_MODE$|BFROP_BUFFER_TYPE$|DSTORE_))/;

/** Open MPI's users of shared memory. Left in /dev/shm, their files would outlive a killed rank. */
const SHARED_MEMORY = ['btl_vader', 'btl_sm', 'osc_sm', 'osc_rdma'];

export interface RankFacts {
  readonly namespace: string;
  readonly port: number;
  readonly host: string;
  readonly rank: number;
  readonly size: number;
  readonly directory: string;
  readonly oversubscribed: boolean;
}

/** `--with-ft ulfm` sets this variable, as it does under mpirun. */
export function wantsUlfm(given: Environment): boolean {
  return /^(?:1|t|true|y|yes|enabled)$/i.test(given.OMPI_MCA_mpi_ft_enable ?? '');
}

/** `given` is what the rank would have otherwise. Its choice of Open MPI's parameters stands. */
export function mpiEnvironment(given: Environment, facts: RankFacts): Environment {
  const { namespace, port, host, rank, size } = facts;
  const foreign = Object.keys(given).filter((name) => FOREIGN.test(name));
  const defaults = openMpiDefaults(facts, wantsUlfm(given))
    .map(([key, value]) => [`OMPI_MCA_${key}`, value] as const)
    .filter(([name]) => given[name] === undefined);
  return {
    ...Object.fromEntries([...foreign.map((name) => [name, undefined]), ...defaults]),
    [SERVER_VARIABLE]: `${namespace}:${port}`,
    PMI_FD: '3',
    PMI_RANK: String(rank),
    PMI_SIZE: String(size),
    // MPICH 5 will not choose between two protocols by itself.
    MPIR_CVAR_PMI_VERSION: '1',
    PMIX_NAMESPACE: namespace,
    PMIX_RANK: String(rank),
    PMIX_HOSTNAME: host,
    // The 3 selects the encoding.
    PMIX_SERVER_URI3: `${SERVER.namespace}.${SERVER.rank};tcp4://127.0.0.1:${port}`,
    PMIX_GDS_MODULE: 'hash',
    // Open MPI 4 would take each rank for a job of its own.
    OMPI_MCA_schizo: 'ompi',
  };
}

function openMpiDefaults({ directory, oversubscribed }: RankFacts, ulfm: boolean): [string, string][] {
  const defaults = SHARED_MEMORY.map((user): [string, string] => [`${user}_backing_directory`, directory]);
  if (oversubscribed) defaults.push(['mpi_oversubscribe', '1']);
  // These collectives crash if a rank dies before the first of them.
  if (ulfm) defaults.push(['coll', '^han']);
  return defaults;
}
