// The part of a fault plan that makes its history one of jobs. Lengths of time are in silence timeouts.

import type { Policy } from '../../../lib/jobs/spec/policy.ts';

/** One job, and what its ranks do. */
export interface JobSketch {
  /** `mpi` is ranks that also put, fence and get. */
  readonly work: 'ranks' | 'mpi' | 'tasks';
  /** Tasks, or ranks as far as there are slots for them. */
  readonly size: number;
  /** How long an attempt works. */
  readonly timeouts: number;
  readonly onFailure: Policy['onFailure'];
  readonly success: 'all' | 'any' | 0;
  /** As `--map-by`. `ppr` is one rank on each host. */
  readonly layout: 'slot' | 'node' | 'ppr';
  /** Each rank or task is bound to a core. */
  readonly bound?: boolean | undefined;
  /** The first attempt of rank 0 exits with 1. */
  readonly flaky?: boolean | undefined;
  /** Its ranks ignore SIGTERM. */
  readonly stubborn?: boolean | undefined;
  /** Its ranks read all of their input before they work. */
  readonly reads?: boolean | undefined;
  /** The input is so large that its writer must wait for the ranks. No seed draws it, since it is slow. */
  readonly floods?: boolean | undefined;
  /** Its client is slow to take output. */
  readonly slowReader?: boolean | undefined;
  /** Under `restart-all`, it may shrink to one rank. */
  readonly shrinks?: boolean | undefined;
  /** Once it has shrunk, it grows again when it can. */
  readonly regrows?: boolean | undefined;
  /** It has a hang timeout. */
  readonly watched?: boolean | undefined;
  /** Its ranks beat while they work. */
  readonly beats?: boolean | undefined;
  /** It has a hang timeout, and the first attempt of rank 0 stops working after one round, without exiting. */
  readonly hangs?: boolean | undefined;
  /** Each rank or task has a GPU. */
  readonly usesGpus?: boolean | undefined;
  readonly detached?: boolean | undefined;
  /** Its hosts write its output to files. */
  readonly writesFiles?: boolean | undefined;
  /** Rank 0 spawns two more ranks, as MPI does, and meets them. Only for `mpi`. */
  readonly spawns?: boolean | undefined;
}

export const CLIENT_COMMANDS = ['wait', 'kill', 'attach', 'status'] as const;
export type ClientCommand = (typeof CLIENT_COMMANDS)[number];

/**
 * What users do, and what befalls their processes. `job` counts among the jobs that were submitted so far. A client
 * has a machine of its own, or with `beside` that of one of the living daemons.
 */
export type JobAction =
  | { readonly kind: 'submit'; readonly sketch: JobSketch; readonly beside?: number | undefined }
  /** The command of radixctl, once the job's number is known. */
  | { readonly kind: ClientCommand; readonly job: number; readonly beside?: number | undefined }
  /** For the job's own client: Ctrl-C, giving up on a stalled reader, SIGKILL, and a reset of its connection. */
  | { readonly kind: 'interrupt' | 'discard' | 'kill-client' | 'reset-client'; readonly job: number }
  /** Ctrl-Z and later `fg`, or a cut of the client's machine that heals. */
  | { readonly kind: 'suspend' | 'cut-client'; readonly job: number; readonly timeouts: number }
  | { readonly kind: 'kill-rank'; readonly job: number }
  /** An input that breaks an invariant of the job's controller. */
  | { readonly kind: 'poison'; readonly job: number }
  /** Every process of a launch is stopped and later continued, as a scheduler does. */
  | { readonly kind: 'freeze'; readonly timeouts: number }
  /** Waits until a rank starts or ends, so that the step's fault strikes just then. */
  | { readonly kind: 'await-start' | 'await-end' };

export interface JobPlan {
  /** A `launch` is one job, whose client is the root. A `dvm` serves any number of jobs and clients. */
  readonly on: 'launch' | 'dvm';
  /** A launch takes the commands of radixctl too. */
  readonly contact?: boolean | undefined;
  /**
   * The DVM is that of one detached job, and ends with it. Its contact file is on the disk of its first machine, or on
   * one that all share.
   */
  readonly sole?: 'own-disk' | 'shared-disk' | undefined;
  /** What happens before the first step. */
  readonly first: readonly JobAction[];
}

export const JOB_PLAN_LIMITS = { jobSize: 10_000 } as const;

/** Each host has this many slots, and as many cores. */
export const SLOTS = 2;

/** The hosts of even daemons have a GPU for each slot, and the others only one. */
export function gpusOn(daemon: number): number {
  return daemon % 2 === 0 ? SLOTS : 1;
}

/** The flags of a sketch. */
export const TRAITS = [
  'bound',
  'flaky',
  'stubborn',
  'floods',
  'reads',
  'slowReader',
  'shrinks',
  'regrows',
  'watched',
  'beats',
  'hangs',
  'usesGpus',
  'detached',
  'writesFiles',
  'spawns',
] as const;
