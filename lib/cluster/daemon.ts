import type { Member } from '../overlay/member.ts';

/** A replica's daemon in one overlay. It ends at an eviction, and the replica then makes another. */
export interface Daemon extends Member {
  /** True while it can be sure that it has not been evicted. */
  readonly inTouch: boolean;
  /** The overlay's keepalive timeout, or Infinity. */
  readonly timeoutMs: number;
}

/** Names one daemon within its overlay. */
export function idOf({ rank, incarnation }: { readonly rank: number; readonly incarnation: number }): string {
  return `${rank}.${incarnation}`;
}

export const TOPICS = {
  log: 'cluster log',
  snapshots: 'cluster snapshots',
  requests: 'cluster requests',
  /** Before the name of each of the user's topics. */
  user: 'cluster topic ',
} as const;
