// PMI, which MPICH and its relatives speak on descriptor 3 or at the daemon's port.

import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { RankConnection } from '../connection.ts';
import { RANK_SOCKET_LIMITS } from '../limits.ts';
import type { WorldNames } from '../names.ts';
import type { Framing, RequestReader } from '../reader.ts';
import type { Parent } from '../spawn-order.ts';
import type { PmiSession } from './session.ts';
import { PmiValues } from './values.ts';
import { answerFirst } from './version1.ts';
import { answerSecond } from './version2.ts';
import { formatReply, measureRequest, parseRequest } from './wire.ts';

const FRAMING: Framing = {
  protocol: 'PMI',
  measure: measureRequest,
  maxBytes: RANK_SOCKET_LIMITS.maxLineBytes,
};

export class PmiServer {
  readonly #world: Pick<PmiSession, 'job' | 'names' | 'values'>;
  readonly #reader: RequestReader;
  /** By rank, its latest connection to the port. */
  readonly #dialled = new Map<number, RankConnection>();

  constructor(job: MpiJob, reader: RequestReader, names: WorldNames) {
    this.#world = { job, names, values: new PmiValues(job) };
    this.#reader = reader;
  }

  /** Takes a connection to the port, whose first request has been read. Returns the reason if it refuses. */
  admit(connection: RankConnection, caller: Parent, request: Buffer): string | undefined {
    const { rank, isRunning } = caller.mpi;
    if (isRunning && this.#dialled.get(rank)?.isOpen) return 'the rank is connected already';
    this.#dialled.set(rank, connection);
    connection.frames.putBack(request);
    this.serve(connection, caller);
    return undefined;
  }

  serve(connection: RankConnection, caller: Parent): void {
    const session: PmiSession = { ...this.#world, caller, spawnParts: [] };
    void this.#reader.serve(caller.mpi.rank, connection, FRAMING, {
      handle(frame) {
        const request = parseRequest(frame);
        if (session.job.restartsSingly) return void caller.mpi.initialize();
        (request.version === 1 ? answerFirst : answerSecond)(session, request, (command, fields) =>
          connection.write(formatReply(request.version, command, fields)),
        );
      },
    });
  }
}
