import { Random } from '../world/random.ts';

/** After each of these the replica starts again, empty. */
const ENDINGS = ['kill', 'crash', 'leave'] as const;
const TROUBLES = [
  'partition',
  'cut-in',
  'cut-out',
  'cut-link',
  'outage',
  'reject',
  'reset',
  'pause',
  'suspend',
  'slow',
  'drift',
] as const;

export type Ending = (typeof ENDINGS)[number];
export type Trouble = (typeof TROUBLES)[number];

export interface ClusterStep {
  readonly kind: Ending | Trouble;
  /** The time since the last step. The service then makes a burst of calls, and the fault comes `afterBurstMs` later. */
  readonly waitMs: number;
  readonly afterBurstMs: number;
  /** An index among the replicas. The fault takes `count` of them, from that one on. */
  readonly who: number | 'leader';
  readonly count: number;
  readonly forMs: number;
}

/** A history of a replicated service: what its replicas are, and what befalls them. */
export interface ClusterPlan {
  readonly seed: number;
  readonly size: number;
  readonly radix: number;
  readonly strategy: 'ack' | 'ring';
  readonly latencyMs: number;
  readonly firewalls: boolean;
  readonly outageMs: number;
  /** The replicas start within this time. */
  readonly startWithinMs: number;
  readonly steps: readonly ClusterStep[];
}

export const KEEPALIVE = { timeMs: 1000, intervalMs: 500, probes: 2 } as const;
export const TIMEOUT_MS = KEEPALIVE.timeMs + KEEPALIVE.intervalMs * KEEPALIVE.probes;

export function isEnding(kind: ClusterStep['kind']): kind is Ending {
  return (ENDINGS as readonly string[]).includes(kind);
}

export function drawClusterPlan(seed: number): ClusterPlan {
  const random = new Random(seed);
  const pick = <T>(...choices: readonly T[]): T => random.pick(choices) as T;
  const about = (...scales: readonly number[]): number => pick(...scales) * (0.5 + random.fraction());
  const size = pick(2, 3, 3, 3, 3, 4, 5, 5);
  const firewalls = random.chance(0.5);
  // A plan with few kinds of fault has each of them often enough to meet itself.
  const allowed = [...ENDINGS, ...TROUBLES].filter(
    (kind) => (firewalls || kind !== 'reject') && random.chance(0.4),
  );
  const drawStep = (): ClusterStep => ({
    kind: random.pick(allowed) ?? 'kill',
    waitMs: about(0, 10, 100, TIMEOUT_MS / 2, TIMEOUT_MS),
    afterBurstMs: 4 * random.fraction(),
    who: random.chance(0.3) ? 'leader' : random.below(size),
    count: random.chance(0.7) ? 1 : 1 + random.below(size - 1),
    forMs: about(5, 200, TIMEOUT_MS, 2 * TIMEOUT_MS),
  });
  return {
    seed,
    size,
    radix: pick(2, 64),
    strategy: pick('ack', 'ack', 'ring'),
    latencyMs: pick(0.5, 0.5, 0.1, 3),
    firewalls,
    outageMs: pick(2, 150) * TIMEOUT_MS,
    startWithinMs: pick(0, 0, 5, 500),
    steps: Array.from({ length: 1 + random.below(8) }, drawStep),
  };
}
