// PMIx, which Open MPI speaks over TCP on loopback.

import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { MpiRank } from '../../../lib/jobs/mpi/mpi-rank.ts';
import type { RankConnection } from '../connection.ts';
import { RANK_SOCKET_LIMITS } from '../limits.ts';
import type { Framing, RequestReader } from '../reader.ts';
import { type Hello, measureRequest } from './decode.ts';
import { int32, join } from './encode.ts';
import { type JobFacts, jobInfo } from './job-info.ts';
import { PmixSession, type Shared, STATUS } from './session.ts';

const FRAMING: Framing = {
  protocol: 'PMIx',
  measure: measureRequest,
  maxBytes: RANK_SOCKET_LIMITS.maxRequestBytes,
};

/** A client whose connection closed without this would run on as a job of one rank. */
export const REFUSAL = int32(STATUS.invalidCredential);

export class PmixServer {
  readonly #shared: Shared;
  readonly #reader: RequestReader;
  readonly #connections = new Map<number, RankConnection>();

  constructor(job: MpiJob, reader: RequestReader, facts: JobFacts) {
    this.#reader = reader;
    this.#shared = { job, namespace: facts.namespace, jobInfo: jobInfo(facts), nearData: new Map() };
  }

  /** Returns the reason if it refuses. */
  admit(
    connection: RankConnection,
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
    void this.#reader.serve(rank, connection, FRAMING, session);
    return undefined;
  }
}
