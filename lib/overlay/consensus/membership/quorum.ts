import type { Roster, Slot } from './roster.ts';

/**
 * - `with`: on this side.
 * - `excused`: dead or leaving, so on no side. That may be believed only under a lease: see lease.ts.
 * - `against`: for all this side knows, on another.
 */
export type Stance = 'with' | 'excused' | 'against';

/**
 * Whether this side outnumbers the rest of a roster. A tie goes to the side of the first in succession.
 * Two sides cannot both win: each counts the other against itself, and excuses only those who are on neither.
 */
export function outnumbers(roster: Roster, stanceOf: (member: Slot) => Stance): boolean {
  const counted = roster.succession
    .map((rank) => stanceOf(roster.member(rank) as Slot))
    .filter((stance) => stance !== 'excused');
  const lead = counted.reduce((sum, stance) => sum + (stance === 'with' ? 1 : -1), 0);
  return lead > 0 || (lead === 0 && counted[0] === 'with');
}

/** The nonces of those whom these views removed and excused. */
export function excusedIn(views: readonly Roster[]): Set<string> {
  const nonces = views.flatMap((roster) =>
    roster.change.removed
      .filter(({ excused }) => excused)
      .map(({ rank }) => (roster.slot(rank) as Slot).nonce),
  );
  return new Set(nonces);
}
