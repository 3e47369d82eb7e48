// PMIx, which Open MPI speaks over TCP on loopback.

import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { RankConnection } from '../connection.ts';
import { RANK_SOCKET_LIMITS } from '../limits.ts';
import type { WorldNames } from '../names.ts';
import type { Framing, RequestReader } from '../reader.ts';
import type { Parent } from '../spawn-order.ts';
import { PmixCommits } from './commits.ts';
import { measureRequest } from './decode.ts';
import { int32, join } from './encode.ts';
import { type HostFacts, JobInfos } from './job-info.ts';
import { STATUS } from './protocol.ts';
import { type Client, PmixSession, type Shared } from './session.ts';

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

  constructor(job: MpiJob, reader: RequestReader, names: WorldNames, facts: HostFacts) {
    this.#reader = reader;
    this.#shared = {
      job,
      names,
      infos: new JobInfos(job, names, facts),
      commits: new PmixCommits(job, names),
    };
  }

  /** Returns the reason if it refuses. */
  admit(connection: RankConnection, caller: Parent, client: Client): string | undefined {
    const { mpi } = caller;
    const { rank } = mpi;
    if (this.#connections.get(rank)?.isOpen) return 'the rank is connected already';
    const session = new PmixSession(this.#shared, connection, caller, client);
    if (!mpi.initialize(session)) return 'the job restarts its ranks one by one';
    this.#connections.set(rank, connection);
    const clientIndex = int32(rank);
    connection.write(join(int32(STATUS.success), clientIndex));
    void this.#reader.serve(rank, connection, FRAMING, session);
    return undefined;
  }
}
