import type { Outcome } from '../history/observation.ts';
import { type DaemonHistory, describeCall, type IndexedHistory } from './indexed-history.ts';
import { type FenceCall, findRounds, isBinding, type Round } from './rounds.ts';
import type { Report } from './violation.ts';

/** G4: each round has one outcome, which waits for its living members and names exactly those that died. */
export function checkFences(history: IndexedHistory, report: Report): void {
  const groupIds = new Set<number>();
  for (const round of findRounds(history).flat()) {
    const decided = [...round.values()].filter((record) => isBinding(record) && isDecision(record.outcome!));
    const [first] = decided;
    if (!first) continue;
    const agreed = summary(first.outcome!);
    const dissenter = decided.find(({ outcome }) => summary(outcome!) !== agreed);
    if (dissenter) {
      const other = `${describeCall(dissenter)} gave ${summary(dissenter.outcome!)}`;
      report('G4', 'outcomes-differ', `${describeCall(first)} gave ${agreed} but ${other}`);
    }
    const fail: Fail = (rule, why) => report('G4', rule, `${describeCall(first)} gave ${agreed}, but ${why}`);
    checkFailed(history, round, first, fail);
    if (!first.outcome!.error) checkPresent(history, round, first, decided, fail);
    const id = first.outcome!.group?.id;
    if (id !== undefined && groupIds.has(id)) fail('group-id-reused', 'another group has that id');
    if (id !== undefined) groupIds.add(id);
  }
}

type Fail = (rule: string, why: string) => void;

/** Whether the outcome is the round's, which all must share. Other errors, such as ABORTED, concern one member. */
function isDecision({ error }: Outcome): boolean {
  return error === undefined || error === 'FENCE_FAILED';
}

function summary({ error, data = [], failed = [], epoch, group }: Outcome): string {
  const given = data.map(([rank, { life, turn }]) => `${rank}:${life}/${turn}`).join(' ');
  const result =
    error ?? (group ? `group ${group.id} of [${group.members.join()}]` : `view ${epoch}, data [${given}]`);
  return `{${result}, failed [${failed.join()}]}`;
}

function checkFailed(
  history: IndexedHistory,
  round: Round,
  { call, outcome, by, settled }: FenceCall,
  fail: Fail,
): void {
  const { error, failed = [] } = outcome!;
  if (call.onFailure === 'error' ? !!error !== failed.length > 0 : error) {
    fail('policy-ignored', `its policy is '${call.onFailure}'`);
  }
  const told = by.views.filter(({ index }) => index < settled!.index).map(({ view }) => view);
  const lastEpoch = outcome!.epoch ?? told.at(-1)!.epoch;
  // Without a list of members, a daemon belongs to the round if it was in the view of any that entered. The
  // oldest such view counts, since a joiner may enter a round early.
  const oldestEpoch = Math.min(...[...round.values()].map(({ epoch }) => epoch));
  for (const rank of failed) {
    if (call.members && !call.members.includes(rank)) fail('stranger-failed', `${rank} is no member`);
    const deaths = [...history.views.values()].filter(({ view }) => view.changes.died.includes(rank));
    const deathEpoch = deaths.findLast(({ view }) => view.epoch <= lastEpoch)?.view.epoch;
    if (deathEpoch === undefined) {
      if (history.views.has(oldestEpoch - 1) || history.views.has(1))
        fail('living-failed', `${rank} had not died`);
    } else if (
      !call.members &&
      deathEpoch <= oldestEpoch &&
      !hasUnplacedEntrant(history, round, call.name, deathEpoch)
    ) {
      fail('stranger-failed', `${rank} was dead before anyone entered`);
    }
  }
}

/**
 * Whether a daemon may have entered this round, unknown to the checker, while it still saw the dead as living.
 * The checker matches a joiner's rounds with the founders' only through an outcome that has data of both. Without
 * one, a round may lack the joiners' calls or the founders'.
 */
function hasUnplacedEntrant(
  { lives, phases }: IndexedHistory,
  round: Round,
  name: string,
  deathEpoch: number,
): boolean {
  const begunAt = phases.get('begun')!.index;
  const isJoiner = (life: DaemonHistory): boolean => (life.up?.index ?? 0) > begunAt;
  const onlyJoiners = [...round.keys()].every(isJoiner);
  const enteredAt = Math.min(...[...round.values()].map(({ index }) => index));
  return lives.some(
    (life) =>
      !round.has(life) &&
      life.calls.some(
        ({ call, epoch, settled }) =>
          call.op === 'fence' &&
          call.name === name &&
          epoch < deathEpoch &&
          (isJoiner(life) || (onlyJoiners && (settled?.index ?? Infinity) > enteredAt)),
      ),
  );
}

function checkPresent(
  history: IndexedHistory,
  round: Round,
  first: FenceCall,
  decided: FenceCall[],
  fail: Fail,
): void {
  const { data = [], failed = [], group } = first.outcome!;
  const decidedAt = Math.min(...decided.map(({ settled }) => settled!.index));
  for (const [rank, { life, turn }] of data) {
    const entry = round.get(history.lives[life]!);
    if (entry?.by.rank !== rank || entry.call.turn !== turn || entry.index > decidedAt) {
      fail('data-wrong', `the data of ${rank} was not given to this round`);
    }
  }
  const present = group?.members ?? data.map(([rank]) => rank);
  const givers = new Set(data.map(([, { life }]) => life));
  const entries = [...round.values()].filter(({ by }) =>
    group ? present.includes(by.rank) : givers.has(by.life),
  );
  if (
    group &&
    present.some((rank) => !entries.some(({ by, index }) => by.rank === rank && index < decidedAt))
  ) {
    fail('member-skipped', 'not all of them had entered');
  }
  const oldestEpoch = Math.min(...entries.map(({ epoch }) => epoch));
  // Without a list of members, every daemon that entered the round is expected, including those that died since.
  const expected = first.call.members ?? [...round.keys()].map(({ rank }) => rank);
  for (const rank of expected) {
    if (present.includes(rank) && failed.includes(rank)) fail('present-and-failed', `${rank} cannot be both`);
    if (present.includes(rank) || failed.includes(rank)) continue;
    if (isExcused(history, round, first, rank, oldestEpoch)) continue;
    fail('member-skipped', `${rank} is neither present nor failed, and had not left`);
  }
}

/** A member may be missing from an outcome if it left, or if it was gone before the round began. */
function isExcused(
  history: IndexedHistory,
  round: Round,
  { call, outcome }: FenceCall,
  rank: number,
  oldestEpoch: number,
): boolean {
  const lastEpoch = outcome!.epoch ?? Infinity;
  if (call.members) {
    return [...history.views.values()].some(
      ({ view }) => view.epoch <= lastEpoch && view.changes.left.includes(rank),
    );
  }
  const entrant = [...round.keys()].findLast((life) => life.rank === rank)!;
  const admission = history.admissionOf(entrant);
  if (!history.views.has(admission)) return true;
  const departure = history.departureAfter(rank, admission);
  // The view that took it out may have been seen only by daemons that died soon after.
  if (!departure) return !entrant.isSurvivor;
  return departure.epoch <= (departure.how === 'left' ? lastEpoch : oldestEpoch);
}
