// The one interface through which jobs reach the overlay. `overlayOf` in overlay-adapter.ts makes it from a
// real or a simulated daemon. In lib/jobs a `rank` is always a process of a job, and a `daemon` is what the
// overlay calls a rank.

import { OverlayError } from '../errors.ts';
import type { Closure, Loss, View } from '../overlay/types.ts';
import type { Runtime } from '../runtime.ts';
import { type DaemonId, NO_INCARNATION } from './daemon-id.ts';
import { JOB_LIMITS } from './limits.ts';

export const TOPICS = {
  /** Xcasts of the controller's inputs, which every daemon applies in the same order. */
  log: 'radixrun.job.log',
  /** Xcasts of preloaded files. */
  files: 'radixrun.job.files',
  /**
   * All that is sent to one daemon. No handler holds this topic back, since each stream has its own window.
   */
  messages: 'radixrun.job.mail',
} as const;

export type JobClock = Pick<Runtime, 'now' | 'after' | 'defer'>;

/** Connections straight to other daemons, outside the tree. A line keeps its order, and repeats nothing. */
export interface Lines {
  send(daemon: number, payload: unknown): void;
  /** `ended` is told of a daemon whose line has ended, perhaps with some of what was sent on it. */
  listen(handler: (payload: unknown, from: DaemonId) => unknown, ended: (daemon: number) => void): void;
}

/** One daemon of an overlay, as jobs see it. */
export interface Overlay {
  readonly self: DaemonId;
  readonly clock: JobClock;

  /** The current view. All members see the same views in the same order. */
  readonly view: View;
  /** The incarnation that holds this number in the current view, or NO_INCARNATION if none does. */
  incarnationOf(daemon: number): number;
  onView(listener: (view: View) => void): void;
  /** A daemon's parent in the tree while nobody is absent, which is the same in every view. Null for daemon 0. */
  readonly parentOf: (daemon: number) => number | null;

  /** Delivers in order. Under the ring strategy a message may be lost, which `onLoss` then reports. */
  send(daemon: number, topic: string, payload: unknown): Promise<void>;
  /** Delivers to every member, this one too, in one order for all. Resolves once all the living have it. */
  xcast(topic: string, payload: unknown): Promise<void>;
  /** A handler that returns a promise holds the topic's next message back until the promise settles. */
  subscribe(topic: string, handler: (payload: unknown, from: DaemonId) => unknown): void;
  onLoss(listener: (loss: Loss) => void): void;
  /** Absent where no daemon relays for others. */
  readonly lines?: Lines;

  /** True if the overlay ends when its root dies, and false if another daemon can take the root's place. */
  readonly endsWithRoot: boolean;
  /** This daemon is not evicted before this time on its `clock`. During a repair it may lie in the past. */
  readonly leasedUntilMs: number;
  /** The longest that a silent daemon stays in the view. Infinity if keepalives are off. */
  readonly repairBoundMs: number;
  /** How long ranks that were stopped for want of a lease are kept, in case the daemon gets back in touch. */
  readonly outageMs: number;
  /** While suspended, as a whole job is by Ctrl-Z, no daemon is declared silent. */
  setSuspended(suspended: boolean): void;

  /** Closes this daemon at once because of a bug. The others see it die. */
  fail(cause: unknown): void;
  /** Resolves when this daemon has ended, for whatever reason. */
  readonly closed: Promise<Closure>;
}

/** The daemon that holds this number in the current view. */
export function currentDaemon(overlay: Pick<Overlay, 'incarnationOf'>, daemon: number): DaemonId {
  return { daemon, incarnation: overlay.incarnationOf(daemon) };
}

export function isAlive(overlay: Pick<Overlay, 'incarnationOf'>, { daemon, incarnation }: DaemonId): boolean {
  return incarnation !== NO_INCARNATION && overlay.incarnationOf(daemon) === incarnation;
}

/** Whether this daemon started the overlay, and so has seen the job log from its first entry. */
export function isFounder({ self }: Pick<Overlay, 'self'>): boolean {
  return self.daemon === 0 && self.incarnation === 1;
}

export function hasCode(error: unknown, ...codes: OverlayError['code'][]): boolean {
  return error instanceof OverlayError && codes.includes(error.code);
}

/**
 * Whether a call failed because one of its ends died. A view or `closed` tells the same, so it can be
 * ignored.
 */
export function isDeath(error: unknown): boolean {
  return hasCode(error, 'PEER_FAILED', 'NO_SUCH_PEER', 'CLOSED', 'EVICTED', 'ROOT_LOST', 'OUTNUMBERED');
}

/**
 * Tries again for as long as the overlay is overloaded, and meanwhile a later xcast may overtake this one.
 * Resolves to true once all members have the payload, and to false if this daemon has closed.
 */
export async function xcastWithRetry(
  overlay: Pick<Overlay, 'xcast' | 'clock'>,
  topic: string,
  payload: unknown,
): Promise<boolean> {
  for (;;) {
    try {
      await overlay.xcast(topic, payload);
      return true;
    } catch (error) {
      if (isDeath(error)) return false;
      if (!hasCode(error, 'OVERLOADED')) throw error;
      await new Promise<void>((resolve) => overlay.clock.after(JOB_LIMITS.resendMs, resolve));
    }
  }
}
