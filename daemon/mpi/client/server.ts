// Connects the socket of a rank that uses radixrun/client to its session.

import { type Hello, request } from '../../../lib/jobs/mpi/client-protocol.ts';
import { RankSession, reasonToRefuse } from '../../../lib/jobs/mpi/client-session.ts';
import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { RankConnection } from '../connection.ts';
import { RANK_SOCKET_LIMITS } from '../limits.ts';
import type { Framing, RequestReader } from '../reader.ts';
import { frameOf, measureFrame, parseFrame } from './wire.ts';

const FRAMING: Framing = {
  protocol: 'radixrun/client',
  measure: measureFrame,
  maxBytes: RANK_SOCKET_LIMITS.maxRequestBytes,
};

/** Returns the reason if it refuses. A rank may have many of these connections. */
export function admitClient(
  job: MpiJob,
  reader: RequestReader,
  connection: RankConnection,
  hello: Hello,
): string | undefined {
  const reason = reasonToRefuse(job, hello);
  if (reason !== undefined) return reason;
  const session = new RankSession(job, hello.rank, (reply, body) =>
    body ? connection.write(frameOf(reply), body) : connection.write(frameOf(reply)),
  );
  void reader.serve(hello.rank, connection, FRAMING, {
    handle: (frame) => session.handle(parseFrame(frame, request)),
    closed: () => session.closed(),
  });
  return undefined;
}
