// The variables by which a rank's library finds its daemon. Every rank is offered all protocols.

import type { Environment } from '../jobs/environment.ts';
import { SERVER_VARIABLE } from './client/wire.ts';
import { SERVER } from './pmix/protocol.ts';

/** Left by an outer launcher, any of these would lead a rank to that one's server. */
const FOREIGN = /^(?:PMI_(?:FD|PORT|ID|JOBID|SPAWNED|HOSTNAME)$|PMIX_(?:SERVER_|SECURITY_MODE$|DSTORE_))/;

/** Open MPI's users of shared memory. Left to themselves, they make files that would outlive a killed rank. */
const SHARED_MEMORY = ['btl_vader', 'btl_sm', 'osc_sm', 'osc_rdma'];

/** A rank's place in its own world. */
export interface RankFacts {
  readonly namespace: string;
  readonly port: number;
  /** Its name at the port, if it is to speak PMI there and not on descriptor 3. */
  readonly pmiId: number | undefined;
  readonly host: string;
  readonly rank: number;
  readonly size: number;
  readonly localRank: number;
  readonly localSize: number;
  readonly universeSize: number;
  readonly isSpawned: boolean;
  readonly sharedMemory: string;
  readonly oversubscribed: boolean;
}

/** `--with-ft ulfm` sets this variable, as it does under mpirun. */
export function wantsUlfm(given: Environment): boolean {
  return /^(?:1|t|true|y|yes|enabled)$/i.test(given.OMPI_MCA_mpi_ft_enable ?? '');
}

/** `given` is what the rank would have otherwise. Its choice of Open MPI's parameters stands. */
export function mpiEnvironment(given: Environment, facts: RankFacts): Environment {
  const foreign = Object.keys(given).filter((name) => FOREIGN.test(name));
  const defaults = openMpiDefaults(facts, wantsUlfm(given))
    .map(([key, value]) => [`OMPI_MCA_${key}`, value] as const)
    .filter(([name]) => given[name] === undefined);
  const own = Object.entries({ ...pmiVariables(given, facts), ...pmixVariables(facts) });
  return {
    ...Object.fromEntries([...foreign.map((name) => [name, undefined]), ...defaults]),
    ...Object.fromEntries(own.map(([name, value]) => [name, String(value)])),
    [SERVER_VARIABLE]: `${facts.namespace}:${facts.port}`,
  };
}

type Variables = Record<string, string | number>;

function pmiVariables(given: Environment, facts: RankFacts): Variables {
  const { pmiId, port, rank, size, localRank, localSize, isSpawned } = facts;
  return {
    ...(pmiId === undefined ? { PMI_FD: 3 } : { PMI_PORT: `127.0.0.1:${port}`, PMI_ID: pmiId }),
    ...(isSpawned && { PMI_SPAWNED: 1 }),
    PMI_RANK: rank,
    PMI_SIZE: size,
    MPI_LOCALRANKID: localRank,
    MPI_LOCALNRANKS: localSize,
    // MPICH 5 will not choose between two protocols by itself. A build without PMI-1 takes the one that it has.
    MPIR_CVAR_PMI_VERSION: given.MPIR_CVAR_PMI_VERSION ?? 1,
  };
}

function pmixVariables(facts: RankFacts): Variables {
  const { namespace, port, host, rank, size, localRank, localSize, universeSize } = facts;
  return {
    PMIX_NAMESPACE: namespace,
    PMIX_RANK: rank,
    PMIX_HOSTNAME: host,
    // The 3 selects the encoding.
    PMIX_SERVER_URI3: `${SERVER.namespace}.${SERVER.rank};tcp4://127.0.0.1:${port}`,
    // A client that took the server for older would not look for other hosts' ranks in the job's data.
    PMIX_VERSION: '3.2.0',
    // A debug build of the library would describe each field's type.
    PMIX_BFROP_BUFFER_TYPE: 'PMIX_BFROP_BUFFER_NON_DESC',
    PMIX_GDS_MODULE: 'hash',
    // Open MPI 4 would take each rank for a job of its own.
    OMPI_MCA_schizo: 'ompi',
    OMPI_COMM_WORLD_RANK: rank,
    OMPI_COMM_WORLD_SIZE: size,
    OMPI_COMM_WORLD_LOCAL_RANK: localRank,
    OMPI_COMM_WORLD_LOCAL_SIZE: localSize,
    OMPI_UNIVERSE_SIZE: universeSize,
  };
}

function openMpiDefaults({ sharedMemory, oversubscribed }: RankFacts, ulfm: boolean): [string, string][] {
  const defaults = SHARED_MEMORY.map((user): [string, string] => [`${user}_backing_directory`, sharedMemory]);
  if (oversubscribed) defaults.push(['mpi_oversubscribe', '1']);
  // These collectives crash if a rank dies before the first of them.
  if (ulfm) defaults.push(['coll', '^han']);
  return defaults;
}
