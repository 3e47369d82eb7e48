import { MPI_LIMITS } from '../../../lib/jobs/mpi/limits.ts';
import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { MpiRank, Survivor } from '../../../lib/jobs/mpi/mpi-rank.ts';
import { WireError } from '../../../lib/overlay/wire/codec.ts';
import { inRuns, type Runs, toRuns } from '../../../lib/overlay/wire/ranks.ts';
import type { RankConnection } from '../connection.ts';
import type { RequestHandler } from '../reader.ts';
import { Reader } from './decode.ts';
import {
  blob,
  field,
  header,
  info,
  int32,
  join,
  list,
  type Proc,
  proc,
  size,
  u8,
  value,
  WILDCARD,
} from './encode.ts';

export const SERVER: Proc = { namespace: 'radixrun', rank: 0 };

export const STATUS = {
  success: 0,
  invalidCredential: -12,
  badParameter: -27,
  outOfResource: -29,
  notFound: -46,
  notSupported: -47,
  /** The event that tells of a dead rank. */
  endedWithoutSync: -200,
} as const;

const COMMAND = {
  jobInfo: 0,
  abort: 1,
  commit: 2,
  fence: 3,
  get: 4,
  finalize: 5,
  notify: 12,
  registerEvents: 13,
  deregisterEvents: 14,
  jobControl: 18,
  groupConstruct: 24,
  groupDestruct: 28,
} as const;

/** Whom a rank commits data for: the ranks on its own host, or those on the others. */
const SCOPE = { near: 1, far: 2 } as const;
const EVENT_TAG = 0;
/** The key of what a rank has committed for other hosts. It is put at the first commit, even if empty. */
const FAR_DATA = 'pmix:data';
/** Open MPI keeps the lowest context ids for itself. */
const FIRST_GROUP_ID = 1000;

/** What the sessions of one job share on one host. */
export interface Shared {
  readonly job: MpiJob;
  readonly namespace: string;
  readonly jobInfo: Buffer;
  /** What each rank has committed for its own host. */
  readonly nearData: Map<number, Uint8Array>;
}

export interface Client {
  readonly majorVersion: number;
  readonly ulfm: boolean;
}

type Reply = (status: number, ...fields: Uint8Array[]) => void;

export class PmixSession implements RequestHandler, Survivor {
  readonly #shared: Shared;
  readonly #connection: RankConnection;
  readonly #mpi: MpiRank;
  readonly #client: Client;
  readonly #toldOf = new Set<number>();
  #hearsDeaths = false;
  #hasMetPeers = false;
  #committed = false;
  #openRequests = 0;

  constructor(shared: Shared, connection: RankConnection, mpi: MpiRank, client: Client) {
    this.#shared = shared;
    this.#connection = connection;
    this.#mpi = mpi;
    this.#client = client;
  }

  handle(request: Buffer): void {
    const reader = new Reader(request);
    const { tag } = reader;
    const command = reader.field().u8();
    if (command === COMMAND.jobInfo) return this.#send(tag, this.#shared.jobInfo);
    if (command === COMMAND.deregisterEvents) return;
    if (++this.#openRequests > MPI_LIMITS.maxOpenRequests) throw new WireError('too many requests are open');
    this.#answer(command, reader, (status, ...fields) => {
      this.#openRequests--;
      this.#send(tag, join(field(int32(status)), ...fields));
    });
  }

  /**
   * Only a rank under ULFM can, and only after its first fence. Before that, Open MPI drops the notice of a death,
   * and waits for the peer for ever.
   */
  get canSurvive(): boolean {
    return this.#client.ulfm && this.#hearsDeaths && this.#hasMetPeers;
  }

  peerFailed(peer: number): void {
    const { namespace } = this.#shared;
    if (this.#toldOf.has(peer)) return;
    this.#toldOf.add(peer);
    const victim = info('pmix.evproc', value.proc({ namespace, rank: peer }));
    const fields = [u8(COMMAND.notify), int32(STATUS.endedWithoutSync), proc(SERVER)].map(field);
    this.#send(EVENT_TAG, join(...fields, list([victim])));
  }

  #answer(command: number, reader: Reader, reply: Reply): void {
    switch (command) {
      case COMMAND.abort:
        return this.#mpi.abort(reader.field().i32());
      case COMMAND.commit:
        return this.#commit(reader, reply);
      case COMMAND.fence:
        return this.#fence(reader, reply);
      case COMMAND.get:
        return this.#get(reader, reply);
      case COMMAND.finalize:
        return this.#mpi.finalize(() => reply(STATUS.success));
      case COMMAND.registerEvents:
        if (reader.list(() => reader.i32()).includes(STATUS.endedWithoutSync)) this.#hearsDeaths = true;
        return reply(STATUS.success);
      case COMMAND.groupConstruct:
        return this.#constructGroup(reader, reply);
      // Every host hears of deaths by itself, a job's files go with its directory, and a group holds nothing here.
      case COMMAND.notify:
      case COMMAND.jobControl:
      case COMMAND.groupDestruct:
        return reply(STATUS.success);
      default:
        return reply(STATUS.notSupported);
    }
  }

  /** Each blob holds all that the rank has put in its scope so far. */
  #commit(reader: Reader, reply: Reply): void {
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
    const [near, far] = [blobs.get(SCOPE.near), blobs.get(SCOPE.far)];
    if (near) this.#shared.nearData.set(this.#mpi.rank, near);
    if (far || !this.#committed) this.#mpi.put(FAR_DATA, far ?? Buffer.alloc(0));
    this.#committed = true;
    reply(STATUS.success);
  }

  #get(reader: Reader, reply: Reply): void {
    const { job, namespace, nearData } = this.#shared;
    const asked = { namespace: reader.field().string(), rank: reader.field().u32() };
    if (asked.namespace !== namespace || asked.rank >= job.size) return reply(STATUS.notFound);
    const answer = (far: Uint8Array | undefined): void => {
      const data = far && job.isLocal(asked.rank) ? nearData.get(asked.rank) : far;
      if (data) reply(STATUS.success, field(blob(join(field(proc(asked)), data))));
      else reply(STATUS.notFound);
    };
    // Only this directive matters. A search for its name saves decoding the others, which can be of any type.
    const mayWait = asked.rank !== this.#mpi.rank && !reader.rest.includes('pmix.immediate\0');
    if (mayWait) job.exchange.get(asked.rank, FAR_DATA, answer);
    else answer(job.exchange.peek(asked.rank, FAR_DATA));
  }

  #fence(reader: Reader, reply: Reply): void {
    const members = this.#membersOf(reader.list(() => reader.proc()));
    if (!members) return reply(STATUS.badParameter);
    this.#mpi.fence('pmix', members, () => {
      this.#hasMetPeers = true;
      reply(STATUS.success);
    });
  }

  #constructGroup(reader: Reader, reply: Reply): void {
    const name = reader.field().string();
    const procs = reader.list(() => reader.proc());
    const members = this.#membersOf(procs);
    if (!members) return reply(STATUS.badParameter);
    const hasId = this.#client.majorVersion >= 6 ? [field(u8(1))] : [];
    this.#mpi.fence(`pmix:${name}`, members, ({ serial }) =>
      reply(STATUS.success, list(procs.map(proc)), ...hasId, field(size(FIRST_GROUP_ID + serial))),
    );
  }

  /** Undefined unless all are ranks of this job, and the caller is among them. */
  #membersOf(procs: readonly Proc[]): Runs | undefined {
    const { job, namespace } = this.#shared;
    const isKnown = (each: Proc): boolean =>
      each.namespace === namespace && (each.rank < job.size || each.rank === WILDCARD);
    if (!procs.every(isKnown)) return undefined;
    const ranks = procs.map(({ rank }) => rank);
    const members: Runs = ranks.includes(WILDCARD) ? [[0, job.size]] : toRuns(ranks);
    return inRuns(members, this.#mpi.rank) ? members : undefined;
  }

  #send(tag: number, body: Buffer): void {
    this.#connection.write(header(tag, body.length), body);
  }
}
