// All that the serving of a DVM's clients takes from outside this folder. daemon/dvm supplies the real things, and a
// test can supply simulated ones.

import { assert } from '../../errors.ts';
import type { CloseOptions, FenceOptions, Stats } from '../../overlay/types.ts';
import type { Logger } from '../../runtime.ts';
import type { JobClient } from '../client/handle.ts';
import type { Effect } from '../controller/effects.ts';
import type { Input } from '../controller/inputs.ts';
import type { ControllerState, Job } from '../controller/state.ts';
import type { HostReport } from '../host-report.ts';
import type { RankState } from '../inspection/states.ts';
import type { Overlay } from '../overlay.ts';
import type { Vitals } from './protocol.ts';

export interface ServingContext {
  readonly overlay: ServingOverlay;
  readonly jobs: ServedJobs;
  readonly machine: ServingMachine;
  readonly clock: ServingClock;
  readonly log: Logger;
}

/** Beyond what jobs need of the overlay, a DVM's daemon describes it to clients, and decides when to leave it. */
export interface ServingOverlay
  extends Pick<
    Overlay,
    | 'self'
    | 'view'
    | 'incarnationOf'
    | 'onView'
    | 'send'
    | 'subscribe'
    | 'repairBoundMs'
    | 'outageMs'
    | 'fail'
    | 'closed'
  > {
  readonly radix: number;
  readonly strategyName: string;
  /** The silence after which a daemon is declared dead. Infinity if keepalives are off. */
  readonly silenceMs: number;
  /** Whether this daemon has lost its majority, and waits for the network. */
  isIsolated(): boolean;
  onIsolation(listener: (isolated: boolean) => void): void;
  /** Null for a daemon that is not in the current view. */
  addressOf(daemon: number): string | null;
  /** For a daemon in the current view. Null for the root. */
  parentOf(daemon: number): number | null;
  stats(): Stats;
  fence(name: string, options: FenceOptions): Promise<unknown>;
  close(options?: CloseOptions): Promise<void>;
}

/** The part of a daemon's `JobService` that its clients are served from. */
export interface ServedJobs {
  /** All jobs of the DVM. Null until a daemon that has just joined gets its copy. */
  readonly state: Readonly<ControllerState> | null;
  /** The present, on the clock by which `state` gives times. */
  readonly timeMs: number;
  readonly client: JobClient;
  /** Appends to the job log. Resolves once all living daemons have the input, and never if this one closes. */
  put(input: Input): Promise<void>;
  /** Resolves once `state` as it is now can no longer be lost, and has all that other daemons have told clients. */
  confirm(): Promise<void>;
  rankStates(job: Job): Promise<RankState[]>;
  watch(watcher: { adopted(): void; applied(input: Input, effects: readonly Effect[]): void }): void;
  /** Gives this daemon's ranks their grace time, and resolves when the daemon can leave. */
  preempt(): Promise<void>;
}

export type ProcessUsage = Omit<Vitals, keyof Stats>;

/** Facts of the daemon's process and of the machine that it runs on. */
export interface ServingMachine {
  readonly pid: number;
  describe(): HostReport;
  usage(): ProcessUsage;
  /** The latest lines of this daemon's log. */
  logLines(): readonly string[];
  /** Undefined for a name that is no signal on this system. */
  signalNumber(name: string): number | undefined;
}

export interface ServingClock extends Pick<Overlay['clock'], 'after' | 'defer'> {
  /** Milliseconds since 1970. It can jump, so it only stamps events for people. */
  wallTimeMs(): number;
}

export function stateOf({ jobs }: Pick<ServingContext, 'jobs'>): Readonly<ControllerState> {
  assert(jobs.state, 'clients are welcomed only once the daemon knows the jobs');
  return jobs.state;
}
