import type { LaunchOrder } from '../../daemon/launched/protocol.ts';
import type { Carrier, Command } from './carrier.ts';
import type { Startup } from './startup.ts';

/** A launch order for any daemon. */
export type CommonOrder = Omit<LaunchOrder, 'rank'>;

/** Starts a process, which the starter ends once none of its daemons is wanted. */
export type Carry = (
  command: Command,
  startups: readonly Startup[],
  onLine: (line: string) => void,
) => Carrier;

/** One way of reaching hosts. */
export interface Agent {
  /** Whether one process starts many daemons. */
  readonly collective: boolean;
  /** By the time it resolves, each startup has its result. */
  run(startups: readonly [Startup, ...Startup[]], order: CommonOrder, carry: Carry): Promise<void>;
}
