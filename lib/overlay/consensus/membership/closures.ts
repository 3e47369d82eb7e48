import { OverlayError } from '../../../errors.ts';
import type { Closure } from '../../types.ts';
import type { MemberRecord } from './roster.ts';

function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)} s`;
}

/** `pausedMs` is the longest recent pause of this daemon's own loop, if it had one. */
export function evicted(timeoutMs: number, pausedMs: number | undefined): Closure {
  const cause =
    pausedMs === undefined
      ? 'It was cut off, or its event loop was blocked'
      : `Its event loop stood still for ${seconds(pausedMs)}: a handler blocked it, or the process was stopped`;
  const limit = timeoutMs < Infinity ? `, and the keepalive timeout is ${seconds(timeoutMs)}` : '';
  const message = `the overlay declared this daemon dead. ${cause}${limit}. It can join again as a new incarnation`;
  return { reason: 'evicted', error: new OverlayError('EVICTED', message) };
}

export function rootLost({ rank, address }: MemberRecord): Closure {
  const message = `the root, daemon ${rank} at ${address}, has ended or is out of reach`;
  return { reason: 'root-lost', error: new OverlayError('ROOT_LOST', message, { failed: [rank] }) };
}

export function outnumbered(): Closure {
  const message =
    'too few members are within reach: the others may be going on without this side, so it stops';
  return { reason: 'outnumbered', error: new OverlayError('OUTNUMBERED', message) };
}

/** What calls reject with once the daemon has closed. */
export function closedError({ error }: Closure): OverlayError {
  if (!error) return new OverlayError('CLOSED', 'this daemon is closed');
  return new OverlayError('CLOSED', `this daemon is closed: ${error.message}`, { cause: error });
}
