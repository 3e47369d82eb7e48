import type { Runtime } from '../../runtime.ts';

/** All that a DVM's client takes from the outside world. `dial` reaches a daemon's service for clients. */
export interface ClientRuntime extends Pick<Runtime, 'now' | 'after' | 'dial'> {
  /** The addresses to dial for a member, which may not be reachable under the one that it advertises. */
  waysTo(member: string): readonly string[];
}

export function sleep(runtime: Pick<Runtime, 'after'>, delayMs: number): Promise<void> {
  return new Promise((resolve) => runtime.after(delayMs, resolve));
}
