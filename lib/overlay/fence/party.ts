import type { Roster } from '../consensus/membership/roster.ts';
import { inRuns, type Runs } from '../wire/ranks.ts';

/** Who takes part in a fence, and which of them have died. */
export interface Party {
  /** Null is everyone. */
  readonly members: Runs | null;
  /** Only those who joined by this epoch belong. Null lets a named rank join later. */
  readonly asOf: number | null;
  readonly lost: Set<number>;
}

/** Adds the party's members that this view declares dead to its losses. */
export function noteDeaths({ members, asOf, lost }: Party, roster: Roster): void {
  for (const { rank } of roster.deaths) {
    const belonged = (roster.slot(rank)?.since ?? 0) <= (asOf ?? Infinity);
    if (belonged && (!members || inRuns(members, rank))) lost.add(rank);
  }
}
