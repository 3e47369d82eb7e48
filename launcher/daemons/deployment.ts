import type { Overlay } from '../../lib/jobs/overlay.ts';
import type { Logger } from '../../lib/runtime.ts';
import type { DaemonRequest, StartFailure } from '../agents/shared/types.ts';
import type { Host } from '../hosts/pool.ts';
import type { OverlayOptions } from '../options/launch-options.ts';
import type { Emit } from '../run/events.ts';

export type Deployed = { readonly state: 'up'; readonly pid: number } | StartFailure;

/** Where the daemons of a one-shot overlay run, and how they reach each other. Daemon 0 is always in this process. */
export interface Deployment {
  readonly root: Overlay;
  /** Whether the daemons still clean up if this process exits without `close`. */
  readonly cleansUpAlone: boolean;
  /** Returns a promise for each request, in order. None rejects. */
  start(requests: readonly DaemonRequest[], signal?: AbortSignal): Promise<Deployed>[];
  /** The overlay has lost this daemon. */
  abandon(rank: number): void;
  /** See `Cluster`. */
  ranksStopped?(): Promise<void>;
  /** Ends the overlay. */
  closeRoot(): Promise<void>;
  /** Call it once the overlay has ended. It resolves when the daemons are gone. */
  close(): Promise<void>;
}

export interface DeploymentPlan {
  readonly hosts: readonly Host[];
  readonly options: OverlayOptions;
  readonly emit: Emit;
  /** For a daemon in this process. */
  loggerOf(rank: number): Logger;
  /** Takes a line that a daemon in another process has printed. */
  log(rank: number, line: string): void;
}
