import { OverlayError } from '../../errors.ts';
import type { Roster } from '../consensus/membership/roster.ts';

/** The error for a call to a rank that is not a member. */
export function absenceOf(roster: Roster, rank: number): OverlayError {
  const record = roster.record(rank);
  const failed = [rank];
  if (!record) {
    const message = `no daemon of rank ${rank} has joined, as of epoch ${roster.epoch}`;
    return new OverlayError('NO_SUCH_PEER', message, { failed });
  }
  const fate = record.state === 'left' ? 'has left' : 'is dead';
  return new OverlayError('PEER_FAILED', `daemon ${rank}, at ${record.address}, ${fate}`, { failed });
}
