// PMI-1.2, which is 1.1 with barriers among some of the ranks.

import { inRuns, type Runs, toRuns } from '../../../lib/overlay/wire/ranks.ts';
import { WireError } from '../../../lib/overlay/wire/codec.ts';
import { RANK_SOCKET_LIMITS } from '../limits.ts';
import { spawn } from '../spawn-order.ts';
import { failureOf, type PmiSession, type Reply, UNSUPPORTED } from './session.ts';
import { firstSpawnCall } from './spawn.ts';
import { MAXES } from './values.ts';
import type { Fields, PmiRequest } from './wire.ts';

const outcome = (failure?: string): Fields => ({ rc: failure ? -1 : 0, msg: failure ?? 'success' });

/** Version 2 begins with this exchange too. */
export const SECOND_GREETING = { pmi_version: 2, pmi_subversion: 0, rc: 0 };

export function answerFirst(session: PmiSession, request: PmiRequest, reply: Reply): void {
  const { job, names, values, caller } = session;
  const { mpi } = caller;
  switch (request.command) {
    case 'initack':
      reply('initack');
      for (const fields of [{ size: job.size }, { rank: mpi.rank }, { debug: 0 }]) reply('set', fields);
      return;
    case 'init': {
      const version = request.integer('pmi_version');
      if (version === 2) return reply('response_to_init', SECOND_GREETING);
      const rc = version === 1 && mpi.initialize() ? 0 : -1;
      return reply('response_to_init', { pmi_version: 1, pmi_subversion: 2, rc });
    }
    case 'get_maxes':
      return reply('maxes', { ...MAXES, rc: 0 });
    case 'get_appnum':
      return reply('appnum', { appnum: job.world.ranks[mpi.rank]?.program ?? 0, rc: 0 });
    case 'get_universe_size':
      return reply('universe_size', { size: job.universeSize, rc: 0 });
    case 'get_my_kvsname':
      return reply('my_kvsname', { kvsname: names.openNameOf(job.world.id), rc: 0 });
    case 'put': {
      const fits = values.put(mpi, request.required('key'), request.required('value'));
      return reply('put_result', outcome(fits ? undefined : 'too_long'));
    }
    case 'get': {
      const value = values.get(request.required('key'), 1);
      return reply('get_result', {
        ...outcome(value === undefined ? 'key_not_found' : undefined),
        value: value ?? 'unknown',
      });
    }
    case 'barrier_in': {
      const [group = 'WORLD', tag] = request.get('group')?.split(':') ?? [];
      const fields = { tag: tag === undefined ? undefined : Number(tag) || 0 };
      return mpi.fence(`pmi:${fields.tag ?? 0}`, membersOf(session, group), () =>
        reply('barrier_out', fields),
      );
    }
    case 'finalize':
      return mpi.finalize(() => reply('finalize_ack'));
    case 'abort':
      return mpi.abort(request.integer('exitcode') ?? 1);
    case 'spawn':
      return collectSpawn(session, request, reply);
    case 'publish_name':
      return values.publish(mpi, request.required('service'), request.required('port'), (answer) =>
        reply('publish_result', outcome(failureOf(answer))),
      );
    case 'lookup_name':
      return values.lookUp(mpi, request.required('service'), (port) =>
        reply('lookup_result', { ...outcome(port === undefined ? 'not_found' : undefined), port }),
      );
    case 'unpublish_name':
      return values.unpublish(mpi, request.required('service'), (answer) =>
        reply('unpublish_result', outcome(failureOf(answer))),
      );
    default:
      return reply(`${request.command}_result`, outcome(UNSUPPORTED));
  }
}

function membersOf({ job, caller: { mpi } }: PmiSession, group: string): Runs {
  if (group === 'WORLD') return [[0, job.size]];
  const ranks =
    group === 'NODE' ? (job.layout.places[mpi.rank]?.node.ranks ?? []) : group.split(',').map(Number);
  const members = toRuns(ranks);
  if (!ranks.every((rank) => rank in job.world.ranks) || !inRuns(members, mpi.rank))
    throw new WireError('a barrier has the wrong members');
  return members;
}

/** MPI_Comm_spawn_multiple sends a request for each program, and reads one reply. */
function collectSpawn({ spawnParts, caller }: PmiSession, request: PmiRequest, reply: Reply): void {
  if (spawnParts.push(request) > RANK_SOCKET_LIMITS.maxSpawnPrograms)
    throw new WireError('a spawn has too many programs');
  if (spawnParts.length < (request.integer('totspawns') ?? 1)) return;
  spawn(caller, firstSpawnCall(spawnParts.splice(0)), (answer) =>
    reply('spawn_result', outcome(failureOf(answer))),
  );
}
