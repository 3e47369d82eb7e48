import type { Call } from '../history/observation.ts';
import type { CallRecord, DaemonHistory, IndexedHistory } from './indexed-history.ts';

export type FenceCall = CallRecord<Extract<Call, { op: 'fence' | 'group' }>>;
/** The calls, one for each daemon, that entered the same round of a fence. */
export type Round = Map<DaemonHistory, FenceCall>;

export function isBinding({ by, settled }: CallRecord): boolean {
  return settled !== undefined && settled.index < by.bindingBefore;
}

/** Sorts the calls of fences and groups into rounds, name by name. */
export function findRounds(history: IndexedHistory): Round[][] {
  const byName = new Map<string, FenceCall[]>();
  for (const record of history.callsOf('fence', 'group')) {
    const calls = byName.get(record.call.name) ?? [];
    byName.set(record.call.name, calls);
    calls.push(record);
  }
  return [...byName.values()].map((calls) => {
    const firstRounds = findFirstRounds(history, calls);
    const rounds = new Map<number, Round>();
    for (const record of calls) {
      const first = firstRounds.get(record.by);
      if (first === undefined) continue;
      const number = first + record.call.turn;
      rounds.set(number, (rounds.get(number) ?? new Map()).set(record.by, record));
    }
    return [...rounds].sort(([a], [b]) => a - b).map(([, round]) => round);
  });
}

/**
 * The round to which each daemon's first call belongs. For those who were there from the start it is the
 * first. For a joiner it shows in the first outcome that holds its data beside that of an older member.
 */
function findFirstRounds(
  { lives, phases }: IndexedHistory,
  calls: readonly FenceCall[],
): Map<DaemonHistory, number> {
  const begunAt = phases.get('begun')?.index ?? 0;
  const founders = calls.filter(({ by, call }) => call.members || by.up!.index < begunAt);
  const firstRounds = new Map(founders.map(({ by }) => [by, 0]));
  const outcomes = calls.filter(isBinding).sort((a, b) => a.settled!.index - b.settled!.index);
  for (const { outcome, settled } of outcomes) {
    const given = (outcome!.data ?? []).flatMap(([, { life, turn }]) =>
      lives[life] ? [{ by: lives[life], turn }] : [],
    );
    const older = given.find(({ by }) => firstRounds.has(by));
    // If no older member is left, any number beyond all earlier rounds will do.
    const round = older ? firstRounds.get(older.by)! + older.turn : settled!.index * calls.length;
    for (const { by, turn } of given) if (!firstRounds.has(by)) firstRounds.set(by, round - turn);
  }
  return firstRounds;
}
