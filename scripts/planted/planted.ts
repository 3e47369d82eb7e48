import { BUGS, type Bug } from './bugs.ts';
import { CLUSTER_BUGS } from './cluster-bugs.ts';
import { JOB_BUGS } from './job-bugs.ts';
import { TUNNEL_BUGS } from './tunnel-bugs.ts';

export interface Planted extends Bug {
  /** Its file, from the top of the checkout. */
  readonly path: string;
  /** Which of CI's histories must catch it. */
  readonly plans: 'ciPlans' | 'ciJobPlans' | 'ciClusterPlans' | 'ciTunnelPlans';
}

export const PLANTED: readonly Planted[] = [
  ...BUGS.map((bug) => ({ ...bug, path: `lib/overlay/${bug.file}`, plans: 'ciPlans' }) as const),
  ...JOB_BUGS.map((bug) => ({ ...bug, path: `lib/${bug.file}`, plans: 'ciJobPlans' }) as const),
  ...CLUSTER_BUGS.map(
    (bug) => ({ ...bug, path: `lib/cluster/${bug.file}`, plans: 'ciClusterPlans' }) as const,
  ),
  ...TUNNEL_BUGS.map((bug) => ({ ...bug, path: `lib/tunnel/${bug.file}`, plans: 'ciTunnelPlans' }) as const),
];
