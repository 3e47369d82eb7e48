// Majorities are counted in the newest view that every member holds, and not in the newest that has taken effect.
// Raft can do the latter because any two of its majorities share a voter. Here that voter may have died and been
// excused, so a member that missed a view could otherwise win in the view before it.
import type { MemberRecord, Roster } from './roster.ts';

/**
 * How a member counts when one side of a possible partition decides whether it may go on.
 * - `with`: it is on this side.
 * - `excused`: it is dead or leaving, so it is on no side. Only a daemon with a lease may conclude that: see lease.ts.
 * - `against`: for all that this side knows, it is on another.
 */
export type Stance = 'with' | 'excused' | 'against';

/**
 * Whether this side outnumbers the rest of a roster. A tie goes to the side of the first in succession.
 * Two sides cannot both win: each counts the other against itself, and excuses only those who are on neither.
 *
 * The `companion` is the rank that shares the founder's machine. The two fail together, so they have one vote: it is
 * the founder's for as long as the founder counts.
 */
export function outnumbers(
  roster: Roster,
  stanceOf: (member: MemberRecord) => Stance,
  companion: number | null,
): boolean {
  const founder = roster.member(0);
  const voteless = founder?.incarnation === 1 && stanceOf(founder) !== 'excused' ? companion : null;
  const counted = roster.succession
    .filter((rank) => rank !== voteless)
    .map((rank) => stanceOf(roster.member(rank) as MemberRecord))
    .filter((stance) => stance !== 'excused');
  const lead = counted.reduce((sum, stance) => sum + (stance === 'with' ? 1 : -1), 0);
  return lead > 0 || (lead === 0 && counted[0] === 'with');
}

/** The nonces of those whom these views removed and excused. */
export function excusedIn(views: readonly Roster[]): Set<string> {
  const nonces = views.flatMap((roster) =>
    roster.change.removed
      .filter(({ excused }) => excused)
      .map(({ rank }) => (roster.record(rank) as MemberRecord).nonce),
  );
  return new Set(nonces);
}
