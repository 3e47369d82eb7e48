// What a daemon needs of its machine to run ranks. `daemon/jobs` has real processes behind it, and tests
// have simulated ones. A machine never calls back from inside one of its own methods.

import type { Endpoint } from '../controller/inputs.ts';
import type { AttemptId, Exit, OutputChunk, StreamName } from '../events.ts';
import type { HostReport } from '../host-report.ts';
import type { ProcessState } from '../inspection/states.ts';
import type { JobSpec, Program } from '../spec/spec.ts';
import type { DynamicRequest, News, Note, Peer, SpawnOrder, WorldId } from '../wire/dynamic.ts';
import type { Bulletin } from '../wire/world.ts';

export interface Machine {
  describe(): HostReport;
  /** It never rejects. */
  countGpus(): Promise<number>;
  /** Called when a job first has work for this daemon. */
  open(job: JobInfo): JobRunner;
  /** Replaces the lease. With null, ranks need none. */
  lease(lease: Lease | null): void;
  /** Ends this daemon as `kill -9` would. */
  crash(): void;
  /** Resolves once no rank and no temporary file is left. A stopped rank does not run again first. */
  close(): Promise<void>;
}

/**
 * How long ranks may run unless a later lease comes. The machine keeps to it even if the daemon is stopped or
 * hung. The times are absolute, on the daemon's clock, so an order that was delayed extends nothing.
 */
export interface Lease {
  /**
   * From then on every rank is stopped, with all its descendants, and starts are held. A later valid lease
   * continues the ranks that the job has not suspended, and lets the held starts go.
   */
  readonly stopAtMs: number;
  /** Then the ranks are killed, and their exits are of the kind `lost`. A supervisor that has itself stood still counts the time between the two anew. */
  readonly killAtMs: number;
}

export interface JobInfo {
  readonly id: number;
  readonly spec: JobSpec;
  /** This host's name in the job. */
  readonly host: string;
  /** Reaches the user once for each topic, however many hosts say it. */
  warn(topic: string, message: string): void;
}

/** Runs one job's processes on one machine, and keeps its files there. */
export interface JobRunner {
  /** A free port that no earlier attempt was given. */
  pickEndpoint(): Promise<Endpoint>;
  /** Moves the directory of `Policy.freshDirectory` that all ranks share out of the next attempt's way. */
  moveSharedDirectory(failedAttempt: number): void;
  /** Writes part of `JobSpec.preload[index]`. Parts come in order, and the one at offset 0 begins anew. */
  store(index: number, offset: number, bytes: Uint8Array): Promise<void>;
  /** Adds to the files of `OutputMode.files`. Await each call before the next. */
  writeOutput(chunks: readonly OutputChunk[]): Promise<void>;
  /** Comes before the start of any of the world's ranks here. */
  enter(world: World): WorldListener;
  start(launch: Launch, listener: ProcessListener): RankProcess;
  /** A number that changes each time that the attempt beats, or null if it never has. */
  lastBeat(id: AttemptId): number | null;
  /** One for each attempt, in order. It disturbs them only if it takes their stacks. */
  inspect(ids: readonly AttemptId[], withStacks: boolean): Promise<ProcessState[]>;
  /** Kills what still runs, and removes the job's files. No listener is called again. */
  close(): void;
}

export interface WorldListener {
  /** A rank of the world has ended, on any host. */
  rankEnded(rank: number, exit: Exit): void;
  /** What a host of the world has announced. */
  heard(bulletin: Bulletin): void;
  news(news: News): void;
  /** The world's ranks have all ended, or the next attempt follows. The runner's own `close` stands for this too. */
  close(): void;
}

/** A world counts its ranks from 0. They are the job's from `first` on. */
export interface WorldView {
  readonly first: number;
  /** As the world began. `program` counts the world's own programs. */
  readonly ranks: readonly {
    readonly daemon: number;
    readonly host: string;
    readonly program: number;
    readonly cpus: readonly number[];
  }[];
  /** As far as the job log has told. */
  hasEnded(rank: number): boolean;
}

/** The ranks that run together: those that a job or its attempt under `restart-all` began with, or one spawn's. */
export interface World extends WorldView {
  readonly id: WorldId;
  /** Who spawned it, and how. */
  readonly origin: ({ readonly parent: Peer } & SpawnOrder) | null;
  /** All hosts, this one too, hear the bulletins and the ranks' ends in one and the same order. */
  announce(bulletin: Bulletin): void;
  /** Until some host announces or calls this, no host hears of ends, so that other jobs do not pay for them. */
  listen(): void;
  /** By rank, the ends that the job log has told so far. They are in no order with the bulletins. */
  readonly exits: ReadonlyMap<number, Exit>;
  /** Whether radixrun is stopping the rank, or is about to. */
  isCalledOff(rank: number): boolean;
  /** Ends a rank of this host, and with it the world, as `MPI_Abort` does. */
  abort(rank: number, status: number, detail?: string): void;
  /** These two go through the job log, in the name of a rank of this host. What comes of them is `News`. */
  ask(rank: number, id: number, request: DynamicRequest): void;
  tell(rank: number, note: Note): void;
  /** Another world, of this job or any other. Undefined if this daemon knows none such. */
  viewOf(world: WorldId): WorldView | undefined;
}

export interface Launch extends AttemptId {
  readonly program: number;
  readonly size: number;
  /** The lowest number that no other running rank of the job has on this host. */
  readonly localRank: number;
  readonly localSize: number;
  /** This host's number among those that have ranks, how many they are, and the rendezvous. Null for a task or a spawned rank. */
  readonly group: { readonly rank: number; readonly size: number; readonly endpoint: Endpoint } | null;
  readonly cpus: readonly number[];
  /** Places in the host's list of GPUs. */
  readonly gpus: readonly number[];
  readonly memoryBytes: number;
  readonly readsStdin: boolean;
  /** For a rank that MPI has spawned. `program` is then that of the launched rank that it descends from. */
  readonly spawned?: { readonly spawn: number; readonly program: Program } | undefined;
}

export interface ProcessListener {
  started(pid: number): void;
  /** The listener may keep the bytes. */
  output(stream: StreamName, bytes: Uint8Array): void;
  /** Called once, after the last that it wrote, and also if it never started. Its children may write more. */
  exited(exit: Exit): void;
  /** Called last of all. None of its descendants can run any more, and all output has been read. */
  closed(): void;
}

export interface RankProcess {
  /** Goes to its process group. One that has not started yet gets none. */
  signal(name: string): void;
  /**
   * Sends the signal, and SIGKILL after the job's grace time. The fields of `as` then override those of its
   * exit.
   */
  stop(signal: string, as: Partial<Exit>): void;
  setSuspended(suspended: boolean): void;
  setOutputPaused(paused: boolean): void;
  /** `taken` hears whether the rank still reads. Null ends the input. */
  writeStdin(bytes: Uint8Array | null, taken: (open: boolean) => void): void;
}
