// What jobs need of the overlay, and how they use it.

import { OverlayError } from '../errors.ts';
import type { Member } from '../overlay/member.ts';
import type { Runtime } from '../runtime.ts';
import type { Life } from './controller/state.ts';
import { JOB_LIMITS } from './limits.ts';

export const TOPICS = {
  /** Xcasts: the controller's inputs, in the one order in which every daemon applies them. */
  log: 'radixrun.job.log',
  /** Xcasts: preloaded files. */
  files: 'radixrun.job.files',
  /** Sends: everything else. No handler holds this topic back, since each stream has a window of its own. */
  mail: 'radixrun.job.mail',
} as const;

export interface Overlay {
  readonly member: Member;
  readonly clock: Pick<Runtime, 'now' | 'after' | 'defer'>;
  /** Closes the daemon over a bug. */
  fail(error: unknown): void;
}

export function lifeOf({ member }: Overlay): Life {
  return { daemon: member.rank, incarnation: member.incarnation };
}

export function isFounder({ member }: Overlay): boolean {
  return member.rank === 0 && member.incarnation === 1;
}

export function isAlive({ member }: Overlay, { daemon, incarnation }: Life): boolean {
  return member.peer(daemon)?.incarnation === incarnation;
}

export function hasCode(error: unknown, ...codes: OverlayError['code'][]): boolean {
  return error instanceof OverlayError && codes.includes(error.code);
}

/** The overlay's answers that say no more than a view or `closed` will. */
export function isDeath(error: unknown): boolean {
  return hasCode(error, 'PEER_FAILED', 'NO_SUCH_PEER', 'CLOSED', 'EVICTED', 'ROOT_LOST', 'OUTNUMBERED');
}

/** Resolves once all members have it, or this daemon has closed. A later xcast may overtake it. */
export async function xcastPatiently(overlay: Overlay, topic: string, payload: unknown): Promise<void> {
  for (;;) {
    try {
      return await overlay.member.xcast(topic, payload);
    } catch (error) {
      if (isDeath(error)) return;
      if (!hasCode(error, 'OVERLOADED')) throw error;
      await new Promise<void>((resolve) => overlay.clock.after(JOB_LIMITS.resendMs, resolve));
    }
  }
}
