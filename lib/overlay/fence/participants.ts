import type { Roster } from '../consensus/membership/roster.ts';
import { inRuns, type Runs } from '../wire/ranks.ts';

/** Who takes part in a fence, and which of them have died. */
export interface Participants {
  /** Null stands for all members. */
  readonly members: Runs | null;
  /** Only those who joined by this epoch belong. Null lets a named rank join later. */
  readonly asOf: number | null;
  /** Replaced, never changed, so that many calls can share it. */
  lost: ReadonlySet<number>;
}

const NOBODY: ReadonlySet<number> = new Set();

export function lostOf(ranks: readonly number[]): ReadonlySet<number> {
  return ranks.length === 0 ? NOBODY : new Set(ranks);
}

/** Adds the participants that this view declares dead to `lost`. */
export function noteDeaths(participants: Participants, roster: Roster): void {
  const { members, asOf, lost } = participants;
  const deaths = roster.deaths.filter(({ rank }) => {
    const belonged = (roster.record(rank)?.since ?? 0) <= (asOf ?? Infinity);
    return belonged && (!members || inRuns(members, rank));
  });
  if (deaths.length > 0) participants.lost = new Set([...lost, ...deaths.map(({ rank }) => rank)]);
}
