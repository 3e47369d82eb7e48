// PMI-2, which builds of MPICH and MVAPICH for Slurm speak.

import { spawn } from '../spawn-order.ts';
import { failureOf, type PmiSession, type Reply, UNSUPPORTED } from './session.ts';
import { secondSpawnCall } from './spawn.ts';
import type { Fields, PmiRequest } from './wire.ts';

export function answerSecond(session: PmiSession, request: PmiRequest, send: Reply): void {
  const { job, names, values, caller } = session;
  const { mpi } = caller;
  const { world, size } = job;
  // A client with threads finds the caller by `thrid`.
  const reply = (fields: Fields = {}, failure?: string): void =>
    send(`${request.command}-response`, {
      thrid: request.get('thrid'),
      ...fields,
      rc: failure ? -1 : 0,
      errmsg: failure,
    });
  const found = (value: string | undefined): void =>
    reply({ found: value === undefined ? 'FALSE' : 'TRUE', value });
  const stored = (fits: boolean): void => reply({}, fits ? undefined : 'too_long');
  switch (request.command) {
    case 'fullinit':
      if (!mpi.initialize()) return;
      return reply({
        'pmi-version': 2,
        'pmi-subversion': 0,
        rank: mpi.rank,
        size,
        appnum: world.ranks[mpi.rank]?.program ?? 0,
        'spawner-jobid': world.origin ? names.openNameOf(world.origin.parent.world) : undefined,
        debugged: 'FALSE',
        pmiverbose: 'FALSE',
      });
    case 'job-getid':
      return reply({ jobid: names.openNameOf(world.id) });
    case 'kvs-put':
      return stored(values.put(mpi, request.required('key'), request.required('value')));
    case 'kvs-get':
      return found(values.get(request.required('key'), 2));
    case 'kvs-fence':
      return mpi.fence('pmi:0', [[0, size]], () => reply());
    case 'info-getjobattr': {
      const key = request.required('key');
      return found(key === 'universeSize' ? String(job.universeSize) : values.get(key, 2));
    }
    case 'info-putnodeattr':
      return stored(values.putLocal(request.required('key'), request.required('value')));
    case 'info-getnodeattr':
      return values.getLocal(request.required('key'), request.get('wait')?.toUpperCase() === 'TRUE', found);
    case 'ring':
      return ring(session, request, reply);
    case 'finalize':
      return mpi.finalize(() => reply());
    case 'abort':
      return mpi.abort(request.integer('exitcode') ?? 1);
    case 'spawn':
      return spawn(caller, secondSpawnCall(request), (answer) =>
        reply(
          { jobid: answer.type === 'spawned' ? names.openNameOf(answer.world) : undefined },
          failureOf(answer),
        ),
      );
    case 'name-publish':
      return values.publish(mpi, request.required('name'), request.required('port'), (answer) =>
        reply({}, failureOf(answer)),
      );
    case 'name-lookup':
      // Slurm's library reads the one word, and MPICH's the other.
      return values.lookUp(mpi, request.required('name'), (port) =>
        reply({ value: port, port }, port === undefined ? 'not_found' : undefined),
      );
    case 'name-unpublish':
      return values.unpublish(mpi, request.required('name'), (answer) => reply({}, failureOf(answer)));
    default:
      return reply({}, UNSUPPORTED);
  }
}

/** Slurm's `PMIX_Ring`, with which MVAPICH starts: each rank gets the values of its two neighbours. */
function ring(
  { job: { size }, caller: { mpi } }: PmiSession,
  request: PmiRequest,
  reply: (fields: Fields) => void,
): void {
  const { rank } = mpi;
  const passed: Parameters<typeof mpi.fence>[2] = ({ data }) => {
    const valueOf = (peer: number): string =>
      Buffer.from(data[(peer + size) % size]?.[1] ?? []).toString('latin1');
    reply({ 'ring-count': rank, 'ring-left': valueOf(rank - 1), 'ring-right': valueOf(rank + 1) });
  };
  mpi.fence('pmi:ring', [[0, size]], passed, Buffer.from(request.required('ring-left'), 'latin1'));
}
