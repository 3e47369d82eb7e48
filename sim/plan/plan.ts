import type { FlowLimits } from '../../lib/overlay/limits.ts';
import type { Keepalive } from '../../lib/overlay/link/keepalive.ts';
import type { Activity } from '../history/workload.ts';
import type { JobAction, JobPlan } from '../jobs/plan/plan.ts';

/**
 * Whom a step strikes. A number counts among the living daemons, from the oldest.
 * - `actor`: the daemon at which the step's cue or last frame happened.
 * - `heir`, `parent`, `child`: those of the previous step's victim, when it was struck.
 * - `newest`: the daemon that was started last, which may still be joining.
 */
export type Who = number | (typeof ROLES)[number];
export const ROLES = ['root', 'actor', 'heir', 'parent', 'child', 'newest'] as const;

/** Lengths of time are in silence timeouts, so that a plan means the same under any keepalive. */
export type Fault =
  | { readonly kind: 'kill' | 'crash' | 'leave' | 'reset' | 'join' }
  /** A rank that died or left comes back, on its old host or on a new one. */
  | { readonly kind: 'rejoin'; readonly sameHost: boolean }
  | { readonly kind: 'pause'; readonly timeouts: number }
  | { readonly kind: 'cut'; readonly direction: 'in' | 'out' | 'both'; readonly timeouts: number }
  /** Between the victim and its parent, or a child if it is the root. `up` is towards the root. */
  | { readonly kind: 'cut-link'; readonly direction: 'up' | 'down' | 'both'; readonly timeouts: number }
  /** The victim and some others, `count` in all but at most half, are split from the rest. */
  | { readonly kind: 'partition'; readonly count: number; readonly timeouts: number }
  /** The victim's machine is suspended. */
  | { readonly kind: 'suspend'; readonly timeouts: number }
  /** Nobody hears anybody. With `alone`, it waits for earlier faults to pass, and later ones wait for it. */
  | { readonly kind: 'outage'; readonly timeouts: number; readonly alone: boolean }
  /** As `partition`, by a firewall that answers. It needs a plan with `firewalls`. */
  | {
      readonly kind: 'reject';
      readonly form: 'reset' | 'icmp' | 'no-route';
      readonly count: number;
      readonly timeouts: number;
    }
  /** A daemon asks to join from a host that cannot be dialled. */
  | { readonly kind: 'undialable-join'; readonly timeouts: number }
  /** The victim crashes, and then others do, `count` in all and `timeouts` apart, each with a burst of work. */
  | { readonly kind: 'crash-run'; readonly count: number; readonly timeouts: number }
  | { readonly kind: 'slow'; readonly timeouts: number }
  /** The victim's handler of one topic does not return until all else has settled. */
  | { readonly kind: 'stall' }
  | { readonly kind: 'drift'; readonly rate: number };

export type FaultKind = Fault['kind'];
export const FAULT_KINDS: readonly FaultKind[] = [
  'kill',
  'crash',
  'leave',
  'join',
  'rejoin',
  'reset',
  'pause',
  'cut',
  'cut-link',
  'partition',
  'slow',
  'stall',
  'drift',
  'suspend',
  'outage',
  'reject',
  'undialable-join',
  'crash-run',
];

/** The moments that show a repair under way: a daemon dials, takes a recovery branch, or applies a view. */
export type Cue = (typeof CUES)[number];
export const CUES = ['dial', 'mark', 'view'] as const;

/** After the previous step: wait, then await the cue, then start a burst of work, then count frames, then strike. */
export type Step = Fault & {
  readonly who: Who;
  readonly waitTimeouts?: number | undefined;
  readonly cue?: Cue | undefined;
  readonly burst?: boolean | undefined;
  /** @internal In a history of jobs, these take the place of the burst. */
  readonly actions?: readonly JobAction[] | undefined;
  readonly frames?: number | undefined;
};

export const PLAN_VERSION = 1;
/** Every daemon's every view is recorded, so the cost of a plan grows with the square of its size. */
export const PLAN_LIMITS = { size: 256, steps: 1000, callsPerBurst: 10_000, timeouts: 100 } as const;

/** All that decides one history. It is plain JSON. */
export interface Plan {
  readonly version: typeof PLAN_VERSION;
  /** Decides the network's delays and the workload's calls. */
  readonly seed: number;
  readonly size: number;
  readonly radix: number;
  readonly strategy: 'ack' | 'ring';
  /** A ring this small overflows. Without it, the ring has its default size. */
  readonly ringMessages?: number | undefined;
  readonly survivors: 'root' | 'majority' | 'quorum';
  /** The outage limit, in timeouts. By default it is the overlay's. */
  readonly outageTimeouts?: number | undefined;
  /** As the option of `simulate`. */
  readonly firewalls?: boolean | undefined;
  readonly keepalive: Keepalive;
  readonly limits?: Partial<FlowLimits> | undefined;
  readonly latencyMs: number;
  readonly bufferBytes?: number | undefined;
  readonly activities: readonly Activity[];
  readonly callsPerBurst: number;
  readonly steps: readonly Step[];
  /** @internal Makes it a history of jobs, which take the place of the `activities`. */
  readonly jobs?: JobPlan | undefined;
}
