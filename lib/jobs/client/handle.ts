// What a job's client sees: the interfaces by which it submits a job, controls it and hears of it.

import type { JobEvent, JobResult, OutputChunk } from '../events.ts';
import type { HostReport } from '../host-report.ts';
import type { JobHost, JobSpec } from '../spec/spec.ts';

/** Runs jobs on an overlay, from inside one of its daemons. */
export interface JobClient {
  /**
   * Throws BAD_ARGUMENT or TOO_LARGE for a spec that cannot run. `token` is a unique name for the job, by
   * which another client can attach to it. Submitting a token that is known only attaches.
   */
  submit(spec: JobSpec, listener: JobListener, token?: string): LocalJobHandle;
  /**
   * Takes a job over from its last client, on whichever daemon that was, with all output that it had not
   * confirmed. For a job that ended lately, only the result comes. Otherwise that rejects with BAD_ARGUMENT.
   */
  attach(token: string, listener: JobListener): LocalJobHandle;
  /** Asks a daemon about its machine. Rejects with PEER_FAILED if it dies first. */
  describe(daemon: number, withGpus?: boolean): Promise<HostReport>;
}

export interface JobListener {
  event(event: JobEvent): void;
  /**
   * Takes output, in order for each stream of each attempt. It counts as delivered when this returns, or
   * when the promise resolves; until then there is no further call, and in time the ranks block.
   * A throw or a rejection cancels the job and rejects its result.
   */
  output(chunks: readonly OutputChunk[]): void | Promise<void>;
  /** The bytes of `JobSpec.preload[index]`. Called again whenever a new host needs them. */
  readFile?(index: number): AsyncIterable<Uint8Array>;
}

export interface JobHandle {
  /** Settles after the last event and output. Rejects if the overlay closes first. */
  readonly result: Promise<JobResult>;
  /**
   * Keeps `bytes`, so do not reuse them. Await each call: it resolves when there is room for more,
   * to false once no rank will read any more.
   */
  writeStdin(bytes: Uint8Array): Promise<boolean>;
  endStdin(): void;

  /** Sends a signal such as `SIGUSR1` to the process group of one rank, or of all. */
  signal(name: string, rank?: number): void;
  /**
   * Stops the ranks. If the overlay cannot outlive this client, its keepalives and leases pause too.
   * Resolves once the daemons know, or after two seconds, so that the caller can stop itself.
   */
  suspend(): Promise<void>;
  resume(): void;
  /** Ends the job. A second call can only hasten that: the first status stands. */
  cancel(request: Cancellation): void;
  /** Drops all further output, also if `JobListener.output` is stuck, so that the job can end. */
  discardOutput(): void;
  /** Answers `hosts-wanted` with hosts whose daemons are up, best first. An empty list says: none now. */
  offerHosts(hosts: readonly JobHost[]): void;
  /** Makes a daemon kill itself with SIGKILL, for rehearsing recovery. */
  crashDaemon(daemon: number): void;
}

export interface LocalJobHandle extends JobHandle {
  /** The job has gone to another client, or this daemon has closed. So `writeStdin` says nothing of its ranks. */
  readonly hasLostJob: boolean;
  /**
   * For a client that takes a job over, before all else: the input that it writes next begins at this offset.
   */
  resumeStdin(offset: number): void;
  /** Ends the job for want of a client, unless another has attached since. Resolves once all daemons know. */
  giveUp(): Promise<void>;
}

export interface Cancellation {
  /** The job's status: 128 + the signal that interrupted the client. */
  readonly status: number;
  /** What the ranks get first; SIGKILL follows after the grace time. */
  readonly signal: string;
  /** For the result, where someone other than the job's client cancels it. */
  readonly message?: string;
}
