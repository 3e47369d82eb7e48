import type { CloseReason, FailurePolicy, Loss, MessageInfo, Stats, View } from '../../lib/overlay/types.ts';
import type { JobObservation } from '../jobs/observation.ts';

// A history is the list of what was observed in a run. Simulated and real runs both write one, and sim/check
// judges it.

/** A life is the number of one daemon process, in the order of starting. Unlike a rank, it is never used twice. */
export type Life = number;

/** What a member gives to a fence: who it is, and how many calls of that name it made before. */
export interface Contribution {
  readonly life: Life;
  readonly turn: number;
  /** The member has been told to finish, so this may be its last round. */
  readonly last: boolean;
}

export type Call =
  | { readonly op: 'send'; readonly topic: string; readonly to: number; readonly incarnation: number }
  | { readonly op: 'xcast'; readonly topic: string }
  | {
      readonly op: 'fence' | 'group';
      readonly name: string;
      readonly turn: number;
      readonly onFailure: FailurePolicy;
      readonly members?: readonly number[] | undefined;
    }
  | { readonly op: 'get'; readonly key: string; readonly to: number; readonly incarnation: number }
  | { readonly op: 'join' | 'close' | 'application' };

export interface Outcome {
  /** The code of the error, if the call failed. */
  readonly error?: string | undefined;
  readonly message?: string | undefined;
  readonly failed?: readonly number[] | undefined;
  /** Of a fence. */
  readonly epoch?: number;
  readonly data?: ReadonlyArray<readonly [rank: number, Contribution]>;
  /** Of a group. */
  readonly group?: { readonly id: number; readonly members: readonly number[] };
  /** Of a `get`: who put the value. */
  readonly owner?: Life;
}

/** A daemon's place in the tree. */
export interface Place {
  readonly parent: number | null;
  readonly children: readonly number[];
}

/** What the application in one daemon sees. */
export type DaemonObservation =
  | { readonly type: 'up'; readonly rank: number; readonly incarnation: number; readonly address: string }
  /** The first view is the one at the join. `place` is missing if the daemon is in a later view already. */
  | { readonly type: 'view'; readonly view: View; readonly place: Place | undefined }
  | { readonly type: 'call'; readonly id: number; readonly epoch: number; readonly call: Call }
  | { readonly type: 'settled'; readonly id: number; readonly outcome: Outcome }
  /** A handler was given the message of call `id` of `sender`. */
  | {
      readonly type: 'message';
      readonly topic: string;
      readonly sender: Life;
      readonly id: number;
      readonly intact: boolean;
      readonly info: MessageInfo;
    }
  /** For people only: a user's code has sent or got this. */
  | { readonly type: 'user-message'; readonly text: string }
  | { readonly type: 'isolated' | 'resumed' }
  /** A view without this daemon has just taken effect, while it held a lease. Only the simulator can see this. */
  | { readonly type: 'evicted-in-touch' }
  | { readonly type: 'loss'; readonly loss: Loss }
  | { readonly type: 'warning'; readonly code: string; readonly message: string }
  | { readonly type: 'stats'; readonly stats: Stats }
  | { readonly type: 'closed'; readonly reason: CloseReason; readonly message: string | undefined };

/** A harm is a plan's fault as it was inflicted. The first of `lives` is the victim, or the source of a link. */
export type Harm = {
  readonly lives: readonly Life[];
} /** `before` are the lives that the victim's host had earlier. */ & (
  | { readonly kind: 'kill' | 'crash' | 'reset'; readonly before?: readonly Life[] }
  | { readonly kind: 'drift'; readonly rate: number }
  | { readonly kind: 'pause' | 'suspend' | 'partition' | 'undialable'; readonly forMs: number }
  /** `alone`: no other fault is near it in time. */
  | { readonly kind: 'outage'; readonly alone: boolean; readonly forMs: number }
  | { readonly kind: 'reject'; readonly form: 'reset' | 'icmp' | 'no-route'; readonly forMs: number }
  | { readonly kind: 'cut'; readonly direction: 'in' | 'out' | 'both'; readonly forMs: number }
  | { readonly kind: 'cut-link'; readonly oneWay: boolean; readonly forMs: number }
  | { readonly kind: 'slow'; readonly delayMs: number; readonly forMs: number }
);

/**
 * - `begun`: the first daemons have joined, and the work and the faults begin.
 * - `calm`: the faults are over, and the overlay has had time to repair itself.
 * - `released`: all that does not wait for a stalled handler has had time to finish. Those handlers go on.
 * - `ended`: everything has had time to finish.
 */
export type Phase = 'begun' | 'calm' | 'released' | 'ended';

/** What the runner of the plan records itself. */
export type RunnerObservation =
  | { readonly type: 'harm'; readonly harm: Harm }
  | { readonly type: 'phase'; readonly phase: Phase }
  | { readonly type: 'job'; readonly seen: JobObservation }
  /** A process ended by itself, or the run could not go on. */
  | { readonly type: 'breakdown'; readonly message: string };

/** `atMs` is on a clock that all daemons of the run share. */
export type Observation = { readonly atMs: number } & (
  | (DaemonObservation & { readonly life: Life })
  | RunnerObservation
);

/** What the overlay promises under this run's options. The checker holds it to these terms. */
export interface Terms {
  readonly radix: number;
  readonly survivors: 'root' | 'majority' | 'quorum';
  /** The silence timeout: the keepalive's time + interval × probes. */
  readonly timeoutMs: number;
  readonly outageMs: number;
  /** A refused connection proves no death, so a killed daemon that no neighbour has witnessed is only silent. */
  readonly firewalls: boolean;
  /** A send resolves only when the destination has it. */
  readonly acknowledged: boolean;
  /** Nothing is kept for a replay once traffic has stopped. */
  readonly retainsNothing: boolean;
  /** How long a message is sure to be kept for a replay: Infinity if it is never lost. */
  readonly keptForMs: number;
  readonly windowMessages: number;
  /** A script may hold frames back, which delays calls without any fault on record. */
  readonly holdsFrames?: boolean;
  /** Whether deadlines are judged too. They are not on real processes, where the machine's load decides them. */
  readonly timed: boolean;
}

/** A run as the applications saw it, in the order of time. */
export interface History {
  readonly terms: Terms;
  readonly observations: readonly Observation[];
}

/** The workload's topics. */
export const TOPICS = {
  /** Its handler returns at once. */
  quick: 'quick',
  /** Its handler takes a while, and can be stalled. */
  slow: 'slow',
  /** Its handler awaits a send. */
  ask: 'ask',
  /** Its handler awaits a fence or a group. */
  invite: 'invite',
} as const;
