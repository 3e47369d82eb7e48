import { OverlayError } from '../../errors.ts';
import type { Runs } from '../../overlay/wire/ranks.ts';
import { type Exit, STATUS } from '../events.ts';
import { type Answer, isSameWorld, type Members, type Peer, type SpawnOrder } from '../wire/dynamic.ts';
import { RankConnections } from './connections.ts';
import type { Outcome } from './fences.ts';
import type { MpiJob } from './mpi-job.ts';

/** A rank's value under this key is one byte: 1 after MPI_Finalize, and 0 after a later MPI_Init. */
const FINALIZED = 'mpi:finalized';

const NO_RESTART =
  'an MPI rank cannot restart alone, since its peers would not know the new process; use --on-failure restart-all';

/** The rank's MPI library, if it is one that may be able to go on without a peer, as under ULFM. */
export interface Survivor {
  readonly canSurvive: boolean;
  /** It may be called twice for one peer. */
  peerFailed(peer: Peer): void;
}

export interface Meeting {
  readonly purpose: 'connect' | 'disconnect' | 'group';
  readonly name?: string;
  readonly members: Members;
  readonly data?: Uint8Array | null;
}

/**
 * One rank from MPI_Init to MPI_Finalize, in either protocol. MPI waits for a missing peer for ever, so
 * a rank that cannot survive one aborts the job, whatever the job's policy.
 */
export class MpiRank {
  readonly rank: number;
  readonly #job: MpiJob;
  #phase: 'before' | 'refused' | 'running' | 'finalized' = 'before';
  #survivor: Survivor | undefined;
  #unwatch: (() => void) | undefined;
  /** Only a rank that has to do with another world has them. */
  #connections: RankConnections | undefined;

  constructor(job: MpiJob, rank: number) {
    this.#job = job;
    this.rank = rank;
  }

  /** Between MPI_Init and MPI_Finalize. */
  get isRunning(): boolean {
    return this.#phase === 'running';
  }

  /** True, once, if it is in vain to wait for the other side of the latest spawn. */
  dropBrokenSpawn(): boolean {
    return this.#connections?.dropBrokenSpawn() ?? false;
  }

  /** Returns false if the rank may not use MPI, and then ends it. A script may run several MPI programs. */
  initialize(survivor?: Survivor): boolean {
    const { exchange, world, restartsSingly } = this.#job;
    if (restartsSingly) {
      this.#phase = 'refused';
      world.abort(this.rank, STATUS.notStarted, NO_RESTART);
      return false;
    }
    this.#job.onInitialize();
    const isFirst = this.#phase === 'before';
    if (this.#phase === 'finalized') this.put(FINALIZED, Uint8Array.of(0));
    this.#phase = 'running';
    this.#survivor = survivor;
    this.#stopWatching();
    this.#unwatch = exchange.watchEnds((peer) => {
      if (peer !== this.rank && exchange.peek(peer, FINALIZED)?.[0] !== 1)
        this.#peerMissing({ world: world.id, rank: peer });
    });
    const parent = isFirst ? world.origin?.parent : undefined;
    if (parent) this.#connect().expect([{ world: parent.world, ranks: [[parent.rank, 1]] }]);
    return true;
  }

  /** `done` is called once every host has the news, so that the rank's success outlives this host. */
  finalize(done?: () => void): void {
    if (this.#phase !== 'running') return done?.();
    this.#phase = 'finalized';
    if (this.#connections) this.#job.world.tell(this.rank, { type: 'finalized' });
    this.#stopWatching();
    this.put(FINALIZED, Uint8Array.of(1), this.rank, done);
  }

  /** Peers that wait for a value must not wait for one that was refused, so that ends the job. */
  put(key: string, value: Uint8Array, owner = this.rank, done?: () => void): void {
    this.#job.exchange.put({ rank: this.rank, owner, key, value }, (error) => {
      if (error) this.#giveUp(error.message);
      else done?.();
    });
  }

  /** `passed` is not called if the job has to end instead. */
  fence(
    name: string,
    members: Runs,
    passed: (outcome: Outcome) => void,
    data: Uint8Array | null = null,
  ): void {
    const { exchange, world } = this.#job;
    exchange.fence({ rank: this.rank, name, members, data }, (outcome) => {
      if (outcome instanceof OverlayError) this.#giveUp(outcome.message);
      else if (outcome.absent.every((rank) => this.#peerMissing({ world: world.id, rank }))) passed(outcome);
    });
  }

  /** `MPI_Comm_spawn`. From a success on, this rank cannot do without its children. */
  spawn(order: SpawnOrder, answered: (answer: Answer) => void): void {
    const connections = this.#connect();
    this.#job.requests.ask(this.rank, { type: 'spawn', ...order }, (answer) => {
      if (answer.type === 'spawned' && this.isRunning)
        connections.expect([{ world: answer.world, ranks: [[0, answer.size]] }]);
      answered(answer);
    });
  }

  /**
   * A fence with ranks of other worlds. A `connect` that all have entered makes them depend on each other, and the next
   * `disconnect` of the same members ends that. A member that is absent is for the caller to judge.
   */
  meet({ purpose, name = '', members, data = null }: Meeting, passed: (outcome: Outcome) => void): void {
    const connections = this.#connect();
    const others = members.filter(({ world }) => !isSameWorld(world, this.#job.world.id));
    this.#job.meetings.enter(this.rank, `${purpose}:${name}`, members, data, (outcome) => {
      if (outcome instanceof OverlayError) return this.#giveUp(outcome.message);
      if (purpose === 'connect' && outcome.absent.length === 0) connections.connected(others);
      // A rank that can survive needs no protection from its former peers, and may still share a communicator with them.
      else if (purpose === 'disconnect' && !this.#survivor?.canSurvive) connections.disconnected(others);
      passed(outcome);
    });
  }

  /** `MPI_Abort`. A code that is not 0 never becomes the status 0. */
  abort(code: number): void {
    this.#job.world.abort(this.rank, code & 0xff || (code === 0 ? 0 : 1));
  }

  /** Returns the exit that the job should see, which is a failure if the rank broke MPI's rules. */
  interpretExit(exit: Exit): Exit {
    this.#stopWatching();
    if (this.#phase === 'refused')
      return { kind: 'unstartable', status: STATUS.notStarted, detail: NO_RESTART };
    if (this.#phase !== 'running' || exit.kind !== 'exited' || exit.status !== 0) return exit;
    // When a peer dies during Open MPI's MPI_Finalize, that call returns without a word to its server.
    if (this.#survivor?.canSurvive) return exit;
    return { ...exit, status: 1, detail: 'it returned 0 without calling MPI_Finalize' };
  }

  #connect(): RankConnections {
    this.#connections ??= new RankConnections(this.#job.meetings, (peer) => void this.#peerMissing(peer));
    return this.#connections;
  }

  #stopWatching(): void {
    this.#unwatch?.();
    this.#connections?.close();
    this.#connections = undefined;
  }

  /** Handles a peer that has ended while this rank needs it. Returns whether this rank goes on. */
  #peerMissing(peer: Peer): boolean {
    if (this.#survivor?.canSurvive) {
      this.#survivor.peerFailed(peer);
      return true;
    }
    const { world } = this.#job;
    const view = isSameWorld(peer.world, world.id) ? world : this.#job.meetings.viewOf(peer.world);
    const whose = peer.world.job === world.id.job ? '' : ` of job ${peer.world.job}`;
    this.#giveUp(`MPI cannot go on without rank ${(view?.first ?? 0) + peer.rank}${whose}, which has ended`);
    return false;
  }

  /** A rank that is being stopped anyway keeps its grace time. */
  #giveUp(why: string): void {
    const { world } = this.#job;
    if (!world.isCalledOff(this.rank)) world.abort(this.rank, 1, why);
  }
}
