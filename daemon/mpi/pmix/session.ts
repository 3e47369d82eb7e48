import { MPI_LIMITS } from '../../../lib/jobs/mpi/limits.ts';
import type { MpiJob } from '../../../lib/jobs/mpi/mpi-job.ts';
import type { Survivor } from '../../../lib/jobs/mpi/mpi-rank.ts';
import { type Peer, worldKey } from '../../../lib/jobs/wire/dynamic.ts';
import { WireError } from '../../../lib/overlay/wire/codec.ts';
import type { RankConnection } from '../connection.ts';
import type { WorldNames } from '../names.ts';
import type { RequestHandler } from '../reader.ts';
import { type Parent, spawn } from '../spawn-order.ts';
import { PmixCollectives } from './collectives.ts';
import type { PmixCommits } from './commits.ts';
import { Reader } from './decode.ts';
import { field, header, info, int32, join, list, proc, u8, value } from './encode.ts';
import type { JobInfos } from './job-info.ts';
import { PmixNames } from './names.ts';
import { COMMAND, type Reply, SERVER, STATUS } from './protocol.ts';
import { readSpawnCall } from './spawn.ts';

const EVENT_TAG = 0;

/** What the sessions of one world share on one host. */
export interface Shared {
  readonly job: MpiJob;
  readonly names: WorldNames;
  readonly infos: JobInfos;
  readonly commits: PmixCommits;
}

export interface Client {
  readonly majorVersion: number;
  readonly ulfm: boolean;
}

export class PmixSession implements RequestHandler, Survivor {
  readonly #shared: Shared;
  readonly #connection: Pick<RankConnection, 'write'>;
  readonly #caller: Parent;
  readonly #ulfm: boolean;
  readonly #collectives: PmixCollectives;
  readonly #published: PmixNames;
  readonly #toldOf = new Set<string>();
  #hearsDeaths = false;
  #hasMetPeers = false;
  #openRequests = 0;

  constructor(
    shared: Shared,
    connection: Pick<RankConnection, 'write'>,
    caller: Parent,
    { majorVersion, ulfm }: Client,
  ) {
    this.#shared = shared;
    this.#connection = connection;
    this.#caller = caller;
    this.#ulfm = ulfm;
    this.#collectives = new PmixCollectives({ ...shared, mpi: caller.mpi, majorVersion });
    this.#published = new PmixNames(shared.job, shared.names, caller.mpi);
  }

  handle(request: Buffer): void {
    const reader = new Reader(request);
    const { tag } = reader;
    const command = reader.field().u8();
    if (command === COMMAND.jobInfo) return this.#send(tag, this.#shared.infos.own);
    if (command === COMMAND.deregisterEvents) return;
    if (++this.#openRequests > MPI_LIMITS.maxOpenRequests) throw new WireError('too many requests are open');
    this.#answer(command, reader, (status, ...fields) => {
      this.#openRequests--;
      this.#send(tag, join(field(int32(status)), ...fields));
    });
  }

  closed(): void {
    this.#published.endWaits();
  }

  /**
   * Only a rank under ULFM can, and only after its first fence. Before that, Open MPI drops the notice of a death,
   * and waits for the peer for ever.
   */
  get canSurvive(): boolean {
    return this.#ulfm && this.#hearsDeaths && this.#hasMetPeers;
  }

  peerFailed({ world, rank }: Peer): void {
    const key = `${worldKey(world)} ${rank}`;
    if (this.#toldOf.has(key)) return;
    this.#toldOf.add(key);
    const victim = info(
      'pmix.evproc',
      value.proc({ namespace: this.#shared.names.namespaceOf(world), rank }),
    );
    const fields = [u8(COMMAND.notify), int32(STATUS.endedWithoutSync), proc(SERVER)].map(field);
    this.#send(EVENT_TAG, join(...fields, list([victim])));
    // Open MPI would go on waiting for the other side of a port, for ten minutes.
    this.#published.endWaits();
  }

  #answer(command: number, reader: Reader, reply: Reply): void {
    const { mpi } = this.#caller;
    const { commits, infos } = this.#shared;
    switch (command) {
      case COMMAND.abort:
        return mpi.abort(reader.field().i32());
      case COMMAND.commit:
        return commits.commit(mpi, reader, reply);
      case COMMAND.get:
        return commits.get(mpi, reader, reply);
      case COMMAND.fence:
      case COMMAND.disconnect:
        return this.#collectives.fence(reader, (status) => {
          this.#hasMetPeers ||= status === STATUS.success;
          reply(status);
        });
      case COMMAND.connect:
        return this.#collectives.connect(reader, reply);
      case COMMAND.groupConstruct:
        return this.#collectives.constructGroup(reader, reply);
      case COMMAND.publish:
        return this.#published.publish(reader, reply);
      case COMMAND.lookup:
        return this.#published.lookUp(reader, reply);
      case COMMAND.unpublish:
        return this.#published.unpublish(reader, reply);
      case COMMAND.spawn:
        return spawn(this.#caller, readSpawnCall(reader), (answer) =>
          answer.type === 'spawned'
            ? reply(STATUS.success, infos.ofOther(answer.world))
            : reply(STATUS.failedToLaunch),
        );
      case COMMAND.finalize:
        return mpi.finalize(() => reply(STATUS.success));
      case COMMAND.registerEvents:
        if (reader.list(() => reader.i32()).includes(STATUS.endedWithoutSync)) this.#hearsDeaths = true;
        return reply(STATUS.success);
      // Every host hears of deaths by itself, a job's files go with its directory, and a group holds nothing here.
      case COMMAND.notify:
      case COMMAND.jobControl:
      case COMMAND.groupDestruct:
        return reply(STATUS.success);
      default:
        return reply(STATUS.notSupported);
    }
  }

  #send(tag: number, body: Buffer): void {
    this.#connection.write(header(tag, body.length), body);
  }
}
