// What is observed in a history of jobs. Nearly all of it is seen from outside radixrun: by a rank's own program, by a
// client, or by whoever causes the faults. So simulated and real runs write the same history.

import type { JobEvent, JobResult } from '../../lib/jobs/events.ts';
import type { RankState } from '../../lib/jobs/inspection/states.ts';
import type { ClientCommand, JobAction, JobSketch } from './plan/plan.ts';

/** Jobs have names from 0, in the order of their submission. The number that radixrun gives a job is another thing. */
export type JobName = number;

/** One process of a rank or task. It is called a run, because after a rollback two may have one attempt's number. */
export interface RunIdentity {
  readonly pid: number;
  readonly job: JobName;
  readonly rank: number;
  readonly attempt: number;
  readonly size: number;
  readonly host: string;
  /** Empty if it is not bound. */
  readonly cpus: readonly number[];
  readonly gpus: readonly number[];
  /** `size` is then that of its own world. */
  readonly isSpawned?: boolean;
}

export type RankObservation =
  | ({ readonly what: 'started' } & RunIdentity)
  /** A sign that the process executes, as every other observation of it is too. */
  | { readonly what: 'executes'; readonly pid: number }
  | { readonly what: 'entered'; readonly pid: number; readonly round: number }
  /** `met` has the pid of each rank that entered the fence, and `got` what each of those had put. */
  | {
      readonly what: 'passed';
      readonly pid: number;
      readonly round: number;
      readonly met: readonly number[];
      readonly got: readonly number[];
    }
  /** It will never work again, and never exit by itself. */
  | { readonly what: 'stuck'; readonly pid: number }
  /** The answer to its spawn: the new ranks, or none if it was refused. */
  | { readonly what: 'spawned'; readonly pid: number; readonly children: readonly number[] }
  /** The process is no more. Only the simulator sees this. */
  | { readonly what: 'gone'; readonly pid: number }
  /** It is about to exit with 0, having read this input. */
  | { readonly what: 'finished'; readonly pid: number; readonly input: string };

/** What reaches a host's disk: the standard output of a process, or the result of a DVM's only job. */
export type DiskObservation =
  | { readonly what: 'written'; readonly pid: number; readonly text: string }
  | { readonly what: 'stored'; readonly result: JobResult };

export type ClientRole = 'owner' | ClientCommand;

export type ClientObservation = { readonly client: number } & (
  | { readonly what: 'event'; readonly event: JobEvent }
  | { readonly what: 'output'; readonly pid: number; readonly text: string }
  | { readonly what: 'ranks'; readonly states: readonly RankState[] }
  /** Ctrl-Z has been passed on, and the client stops itself next. */
  | { readonly what: 'suspended' }
  | { readonly what: 'result'; readonly result: JobResult }
  /** It ends without a result. */
  | { readonly what: 'error'; readonly message: string }
);

export type DirectorObservation =
  | { readonly what: 'submitted'; readonly job: JobName; readonly sketch: JobSketch }
  /** `beside` is the life of the daemon whose machine it shares. */
  | {
      readonly what: 'client';
      readonly client: number;
      readonly job: JobName;
      readonly role: ClientRole;
      readonly beside: number | undefined;
    }
  /** `resume` is the end of a `suspend`. */
  | { readonly what: 'did'; readonly job: JobName; readonly action: JobAction['kind'] | 'resume' }
  /** Whether all daemons that are left have the same copy of the controller. */
  | { readonly what: 'compared'; readonly copiesAgree: boolean }
  /** The processes that still exist when all has had time to end. */
  | { readonly what: 'left-over'; readonly pids: readonly number[] };

export type TestbedObservation = RankObservation | DiskObservation | ClientObservation;
export type JobObservation = TestbedObservation | DirectorObservation;

/** A daemon's host has a new name in each of its incarnations, so that a name tells which process ran a rank. */
export function hostNameOf({ rank, incarnation }: { rank: number; incarnation: number }): string {
  return `h${rank}.${incarnation}`;
}
