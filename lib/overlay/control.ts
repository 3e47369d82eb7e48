import type { RoutingTree } from './consensus/tree.ts';
import type { LineListener } from './messaging/direct-lines.ts';
import type { Settings } from './options.ts';

/**
 * What radixrun's own layers may do with a daemon beyond its public methods. `controlOf(member)` gives it.
 * Nothing outside lib/overlay reaches further in than this.
 */
export interface OverlayControl {
  /** What the founder chose. */
  readonly settings: Settings;
  /** The tree of the current view. */
  readonly tree: RoutingTree;
  /** True while this daemon holds a lease, and so can be sure that it has not been evicted. */
  readonly inTouch: boolean;
  /** When that lease ends unless it is renewed, on the runtime's clock. Nobody evicts this daemon before then. */
  readonly leasedUntilMs: number;
  /** The longest that a silent daemon goes unannounced. Infinity if keepalives are off. */
  readonly repairBoundMs: number;
  /** Sends on a direct line, outside the tree. A daemon that has closed sends nothing. */
  sendOnLine(rank: number, payload: unknown): void;
  listenToLines(listener: LineListener): void;
  /** Tells the root which ranks are being started, so that it admits them in one view. */
  expectJoins(ranks: Iterable<number>): void;
  /** While suspended, as a whole job is by Ctrl-Z, nobody is declared silent. */
  setSuspended(suspended: boolean): void;
  /** Closes the daemon at once with the reason `'error'`. The others see a death. */
  fail(cause: unknown): void;
}
