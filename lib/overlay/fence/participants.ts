import type { Roster } from '../consensus/membership/roster.ts';
import { inRuns, type Runs } from '../wire/ranks.ts';

/** Who takes part in a fence, and which of them have died. */
export interface Participants {
  /** Null stands for all members. */
  readonly members: Runs | null;
  /** Only those who joined by this epoch belong. Null lets a named rank join later. */
  readonly asOf: number | null;
  readonly lost: Set<number>;
}

/** Adds the participants that this view declares dead to `lost`. */
export function noteDeaths({ members, asOf, lost }: Participants, roster: Roster): void {
  for (const { rank } of roster.deaths) {
    const belonged = (roster.record(rank)?.since ?? 0) <= (asOf ?? Infinity);
    if (belonged && (!members || inRuns(members, rank))) lost.add(rank);
  }
}
