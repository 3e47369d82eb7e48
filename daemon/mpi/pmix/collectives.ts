// The calls that several ranks make together: fences, connects and groups, in one world or across several.

import { randomBytes } from 'node:crypto';
import type { Outcome } from '../../../lib/jobs/mpi/fences.ts';
import { MPI_LIMITS } from '../../../lib/jobs/mpi/limits.ts';
import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { Meeting, MpiRank } from '../../../lib/jobs/mpi/mpi-rank.ts';
import { isSameWorld, type Members } from '../../../lib/jobs/wire/dynamic.ts';
import { inRuns, type Runs, toRuns } from '../../../lib/overlay/wire/ranks.ts';
import { JOB_LIMITS } from '../../../lib/jobs/limits.ts';
import type { WorldNames } from '../names.ts';
import type { Reader } from './decode.ts';
import { blob, field, info, join, list, type Proc, proc, size, u8, WILDCARD } from './encode.ts';
import type { JobInfos } from './job-info.ts';
import { type Reply, STATUS } from './protocol.ts';
import { readInfos } from './values.ts';

/** Open MPI keeps the lowest context ids for itself. */
const FIRST_GROUP_ID = 1000;
const GROUP_INFO = 'pmix.grp.info';
const SALT_BYTES = 4;

export interface CollectiveDeps {
  readonly job: MpiJob;
  readonly names: WorldNames;
  readonly infos: JobInfos;
  readonly mpi: MpiRank;
  /** That of the client's PMIx library. */
  readonly majorVersion: number;
}

export class PmixCollectives {
  readonly #deps: CollectiveDeps;

  constructor(deps: CollectiveDeps) {
    this.#deps = deps;
  }

  /** Across worlds, this is how Open MPI disconnects. */
  fence(reader: Reader, reply: Reply): void {
    this.#gather(readProcs(reader), { purpose: 'disconnect' }, reply, () => reply(STATUS.success));
  }

  connect(reader: Reader, reply: Reply): void {
    const { job, infos } = this.#deps;
    this.#gather(readProcs(reader), { purpose: 'connect' }, reply, ({ absent }, members) => {
      if (absent.length > 0) return reply(STATUS.unreachable);
      const others = members.filter(({ world }) => !isSameWorld(world, job.world.id));
      reply(STATUS.success, ...others.map(({ world }) => field(blob(infos.ofOther(world)))));
    });
  }

  /** All members get one new context id. From version 6 on they also get each other's group data. */
  constructGroup(reader: Reader, reply: Reply): void {
    const isRecent = this.#deps.majorVersion >= 6;
    const name = reader.field().string();
    const procs = readProcs(reader);
    const own = isRecent ? readInfos(reader).find(({ key }) => key === GROUP_INFO)?.encoded : undefined;
    const data = join(randomBytes(SALT_BYTES), own ?? Buffer.alloc(0));
    this.#gather(procs, { purpose: 'group', name, data }, reply, (outcome, members) => {
      const id = field(size(members.length === 1 ? FIRST_GROUP_ID + outcome.serial : sharedId(outcome)));
      if (!isRecent) return reply(STATUS.success, list(procs.map(proc)), id);
      const given = outcome.data
        .map(([, bytes]) => bytes.subarray(SALT_BYTES))
        .filter(({ length }) => length > 0);
      const groupData = Buffer.concat(given.map((encoded) => field(info(GROUP_INFO, encoded))));
      reply(STATUS.success, list(procs.map(proc)), field(u8(1)), id, field(size(given.length)), groupData);
    });
  }

  #gather(
    procs: readonly Proc[],
    meeting: Omit<Meeting, 'members'>,
    reply: Reply,
    passed: (outcome: Outcome, members: Members) => void,
  ): void {
    const { job, names, mpi } = this.#deps;
    const { purpose, name = '', data = null } = meeting;
    const namespaces = [...new Set(procs.map(({ namespace }) => namespace))];
    const worlds = namespaces.flatMap((namespace) => names.worldOf(namespace) ?? []);
    if (worlds.length < namespaces.length) return reply(STATUS.badParameter);
    const others = worlds.filter((world) => !isSameWorld(world, job.world.id));
    job.catchUpWith(others, mpi.rank, () => {
      const members = worlds.flatMap((world, index) => {
        const view = others.includes(world) ? job.meetings.viewOf(world) : job.world;
        const ranks = runsOf(procs, namespaces[index] as string, view?.ranks.length);
        return ranks ? { world, ranks } : [];
      });
      const own = members.find(({ world }) => !others.includes(world))?.ranks ?? [];
      if (members.length < worlds.length || !inRuns(own, mpi.rank)) return reply(STATUS.badParameter);
      if (others.length === 0)
        return mpi.fence(`pmix:${purpose}:${name}`, own, (outcome) => passed(outcome, members), data);
      const bytes = name.length + (data?.length ?? 0) + (job.cards.get(mpi.rank)?.length ?? 0);
      if (bytes > MPI_LIMITS.maxCardBytes) return reply(STATUS.outOfResource);
      mpi.meet({ ...meeting, members }, (outcome) => passed(outcome, members));
    });
  }
}

function readProcs(reader: Reader): Proc[] {
  return reader.list(() => reader.proc());
}

/** Undefined unless all are ranks of that world. The size of one that has gone is not known. */
function runsOf(procs: readonly Proc[], namespace: string, worldSize: number | undefined): Runs | undefined {
  const ranks = procs.filter((each) => each.namespace === namespace).map(({ rank }) => rank);
  if (ranks.includes(WILDCARD)) return worldSize === undefined ? undefined : [[0, worldSize]];
  return ranks.every((rank) => rank < (worldSize ?? JOB_LIMITS.maxRanks)) ? toRuns(ranks) : undefined;
}

/** Worlds have no count in common, so the members' random bytes make the id. Its top bit sets it apart from the counted. */
function sharedId({ data }: Outcome): number {
  return (data.reduce((id, [, bytes]) => id ^ Buffer.from(bytes).readInt32BE(), 0) | (1 << 31)) >>> 0;
}
