// What ranks commit for their peers, such as their addresses, and the gets that fetch it. It is never parsed.

import { MPI_LIMITS } from '../../../lib/jobs/mpi/limits.ts';
import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { MpiRank } from '../../../lib/jobs/mpi/mpi-rank.ts';
import type { WorldId } from '../../../lib/jobs/wire/dynamic.ts';
import type { WorldNames } from '../names.ts';
import type { Reader } from './decode.ts';
import { ANY_RANK, blob, field, join, type Proc, proc, string, WILDCARD } from './encode.ts';
import { type Reply, STATUS } from './protocol.ts';
import { readInfos } from './values.ts';

/** Whom a rank commits data for: the ranks on its own host, or those on the others. */
const SCOPE = { near: 1, far: 2 } as const;
/** The key of what a rank has committed for other hosts. It is put at the first commit, even if empty. */
const FAR_DATA = 'pmix:data';

/** Of one world on this host. */
export class PmixCommits {
  readonly #job: MpiJob;
  readonly #names: WorldNames;
  readonly #namespace: string;
  readonly #near = new Map<number, Uint8Array>();

  constructor(job: MpiJob, names: WorldNames) {
    this.#job = job;
    this.#names = names;
    this.#namespace = names.namespaceOf(job.world.id);
  }

  /** Each blob holds all that the rank has put in its scope so far. */
  commit(mpi: MpiRank, reader: Reader, reply: Reply): void {
    const blobs = new Map<number, Buffer>();
    while (reader.rest.length > 0) {
      const scope = reader.field().u8();
      // The blob's encoding, which is the connection's.
      reader.field().u8();
      blobs.set(scope, Buffer.from(reader.blob()));
    }
    if ([...blobs.values()].some(({ length }) => length > MPI_LIMITS.maxValueBytes)) {
      return reply(STATUS.outOfResource);
    }
    const { cards } = this.#job;
    const near = blobs.get(SCOPE.near);
    const far = blobs.get(SCOPE.far) ?? (cards.has(mpi.rank) ? undefined : Buffer.alloc(0));
    if (near) this.#near.set(mpi.rank, near);
    if (far) {
      cards.set(mpi.rank, far);
      mpi.put(FAR_DATA, far);
    }
    reply(STATUS.success);
  }

  get({ rank: asker }: MpiRank, reader: Reader, reply: Reply): void {
    const { exchange, size } = this.#job;
    const asked = { namespace: reader.field().string(), rank: reader.field().u32() };
    const infos = readInfos(reader);
    const answer = (data: Uint8Array | undefined, owner: Proc = asked): void =>
      data ? reply(STATUS.success, field(blob(join(field(proc(owner)), data)))) : reply(STATUS.notFound);
    if (asked.namespace !== this.#namespace)
      return this.#getOther(asker, this.#names.worldOf(asked.namespace), asked.rank, answer);
    if (asked.rank === ANY_RANK || asked.rank === WILDCARD) {
      const owner = this.#ownerOf(reader.rest.length > 0 ? reader.field().string() : '');
      // The client looks for a wildcard's key only under the wildcard.
      return owner < 0
        ? answer(undefined)
        : answer(this.#dataOf(owner), asked.rank === WILDCARD ? asked : { ...asked, rank: owner });
    }
    if (asked.rank >= size) return answer(undefined);
    const mayWait = asked.rank !== asker && !infos.some(({ key }) => key === 'pmix.immediate');
    if (mayWait) exchange.get(asked.rank, FAR_DATA, () => answer(this.#dataOf(asked.rank)));
    else answer(this.#dataOf(asked.rank));
  }

  #dataOf(rank: number): Uint8Array | undefined {
    const far = this.#job.exchange.peek(rank, FAR_DATA);
    return far && this.#job.isLocal(rank) ? this.#near.get(rank) : far;
  }

  /** MPICH asks for some keys without saying whose they are. -1 if nobody has committed it. */
  #ownerOf(key: string): number {
    if (key === '' || key.startsWith('pmix.')) return -1;
    const mark = string(key);
    return this.#job.world.ranks.findIndex((_, rank) => {
      const data = this.#dataOf(rank);
      return data && Buffer.from(data.buffer, data.byteOffset, data.length).includes(mark);
    });
  }

  /** Worlds share no memory, so even a rank on this host is reached by what it has committed for others. */
  #getOther(
    asker: number,
    world: WorldId | undefined,
    rank: number,
    answer: (data: Uint8Array | undefined) => void,
  ): void {
    const job = this.#job;
    if (!world) return answer(undefined);
    job.catchUpWith([world], asker, () => {
      if (rank < (job.meetings.viewOf(world)?.ranks.length ?? 0))
        job.meetings.cardOf(asker, { world, rank }, answer);
      else answer(undefined);
    });
  }
}
