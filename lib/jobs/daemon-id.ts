/** One daemon process. A daemon that is started again under the same number has a higher incarnation. */
export interface DaemonId {
  readonly daemon: number;
  readonly incarnation: number;
}

/** Incarnations count from 1, so this one stands for a daemon that was already dead when it was named. */
export const NO_INCARNATION = 0;

export function isSameDaemon(a: DaemonId, b: DaemonId): boolean {
  return a.daemon === b.daemon && a.incarnation === b.incarnation;
}

/** A key for maps and sets. */
export function daemonKey({ daemon, incarnation }: DaemonId): string {
  return `${daemon}.${incarnation}`;
}
