// Puts ranks that are alike together, so that the odd one among a thousand stands out.

import { INSPECTION_LIMITS } from './limits.ts';
import type { RankGroup, RankState } from './states.ts';

/** What differs between ranks that are at the same place: their own number, times, and measurements such as a loss. */
const INCIDENTAL =
  /(?:rank|task|worker|process|pid)\W{0,3}\d+|^\W{0,2}\d+[\]:]|\d+(?::\d\d)+(?:[.,]\d+)?|\d+\.\d+(?:e[-+]?\d+)?/gi;

/** Each leaves out more, for when there are too many groups. */
const BLURS: readonly ((group: RankGroup) => RankGroup)[] = [
  (group) => group,
  (group) => ({ ...group, lastLine: null }),
  (group) => ({ ...group, lastLine: null, stack: null }),
];

export function groupOf(each: RankState, isHung: boolean): RankGroup {
  const { rank, host, state, cpuPercent, missesFence, lastLine, stack } = each;
  return { ranks: [rank], hosts: [host], isHung, state, cpuPercent, missesFence, lastLine, stack };
}

/** Hung ranks first, and otherwise the smallest group. */
export function mergeAlike(groups: readonly RankGroup[]): RankGroup[] {
  let merged: RankGroup[] = [];
  for (const blur of BLURS) {
    const byKey = new Map<string, RankGroup[]>();
    for (const group of groups.map(blur)) {
      const key = keyOf(group);
      if (!byKey.get(key)?.push(group)) byKey.set(key, [group]);
    }
    merged = Array.from(byKey.values(), union);
    if (merged.length <= INSPECTION_LIMITS.maxGroups) break;
  }
  return merged.sort(
    (a, b) =>
      Number(b.isHung) - Number(a.isHung) ||
      a.ranks.length - b.ranks.length ||
      (a.ranks[0] ?? 0) - (b.ranks[0] ?? 0),
  );
}

function keyOf(group: RankGroup): string {
  const { isHung, state, cpuPercent, missesFence, lastLine, stack } = group;
  const isBusy = (cpuPercent ?? 0) >= INSPECTION_LIMITS.busyPercent;
  const line = lastLine?.replaceAll(group.hosts[0] ?? '', '').replace(INCIDENTAL, '');
  return JSON.stringify([isHung, state, isBusy, missesFence, line, stack]);
}

/** The line comes from the first group, whose host stays first, so that the union has the same key. */
function union(alike: readonly RankGroup[]): RankGroup {
  const percents = alike.flatMap(({ cpuPercent }) => cpuPercent ?? []);
  return {
    ...(alike[0] as RankGroup),
    ranks: alike.flatMap(({ ranks }) => ranks).sort((a, b) => a - b),
    hosts: [...new Set(alike.flatMap(({ hosts }) => hosts))],
    cpuPercent: percents.length > 0 ? percents.reduce((a, b) => Math.max(a, b)) : null,
  };
}
