// PMIx, which Open MPI speaks over TCP on loopback.

import type { Connection } from '../connection.ts';
import { MPI_LIMITS } from '../limits.ts';
import type { MpiRank } from '../mpi-rank.ts';
import type { HostedWorld } from '../world.ts';
import { type Hello, measureRequest } from './decode.ts';
import { int32, join } from './encode.ts';
import { type JobFacts, jobInfo } from './job-info.ts';
import { PmixSession, type Shared, STATUS } from './session.ts';

/** A client whose connection closed without this would run on as a job of one rank. */
export const REFUSAL = int32(STATUS.invalidCredential);

export class PmixServer {
  readonly #shared: Shared;
  readonly #connections = new Map<number, Connection>();

  constructor(hosted: HostedWorld, facts: JobFacts) {
    this.#shared = { hosted, namespace: facts.namespace, jobInfo: jobInfo(facts), nearData: new Map() };
  }

  /** Returns the reason if it refuses. */
  admit(
    connection: Connection,
    { rank, majorVersion }: Hello,
    mpi: MpiRank,
    ulfm: boolean,
  ): string | undefined {
    if (this.#connections.get(rank)?.isOpen) return 'the rank is connected already';
    const session = new PmixSession(this.#shared, connection, mpi, { majorVersion, ulfm });
    if (!mpi.initialize(session)) return 'the job restarts its ranks one by one';
    this.#connections.set(rank, connection);
    const clientIndex = int32(rank);
    connection.write(join(int32(STATUS.success), clientIndex));
    const terms = { rank, protocol: 'PMIx', measure: measureRequest, maxBytes: MPI_LIMITS.maxRequestBytes };
    void this.#shared.hosted.serve(connection, session, terms);
    return undefined;
  }
}
