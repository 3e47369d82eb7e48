import { expect, test } from 'vitest';
import { Candidate } from '../../../lib/overlay/consensus/election/candidate.ts';
import { Election } from '../../../lib/overlay/consensus/election/election.ts';
import { Excused } from '../../../lib/overlay/consensus/election/excused.ts';
import { Poll } from '../../../lib/overlay/consensus/election/poll.ts';
import { RootSearch } from '../../../lib/overlay/consensus/election/root-search.ts';
import { RootWatch } from '../../../lib/overlay/consensus/election/root-watch.ts';
import { Term } from '../../../lib/overlay/consensus/election/term.ts';
import { Voter } from '../../../lib/overlay/consensus/election/voter.ts';
import { Roles } from '../../../lib/overlay/consensus/roles.ts';
import { readEntry } from '../../../lib/overlay/wire/entries.ts';
import { logOf, rosterOf, TIMING, viewEntry, World, xcastEntry } from './world.ts';

const { timeoutMs } = TIMING;

/** A daemon that has only the election. It has no parent, and stops standing once it has won or lost. */
function elector(world, rank, roster, { lease = true, hearsRoot = false, survivors = 'majority' } = {}) {
  const state = { outcome: undefined, win: undefined };
  const daemon = world.daemon(rank, logOf(roster), {
    holdsLease: () => lease,
    greet: (channel, hello) => voter.accept(channel, hello),
    turn() {
      if (hearsRoot) rootWatch.heard();
      if (!state.outcome) election.step();
      voter.publish();
    },
  });
  const { log, loop } = daemon;
  const term = new Term(log, () => {});
  const rootWatch = new RootWatch({ ...daemon, term, isRoot: () => roles.current.kind === 'root' });
  const deps = {
    ...daemon,
    term,
    rootWatch,
    survivors,
    excused: new Excused(),
    lease: { valid: lease, pulse: null },
    companion: null,
    isolation: { active: false, begin: () => (state.outcome = 'outnumbered') },
    role: () => roles.announced,
    isOutnumbered: () => false,
    receiveEntry: (frame) => log.add(readEntry(frame)) && loop.wake(),
  };
  const [voter, poll] = [new Voter(deps), new Poll(deps)];
  const roles = new Roles({
    loop,
    isConfirmedMember: () => true,
    makeCandidate: () => new Candidate({ ...deps, poll }),
    makeRoot: (win) => (state.win = win),
  });
  const election = new Election({
    ...deps,
    roles,
    voter,
    poll,
    search: new RootSearch({ ...deps, poll }),
    isOrphaned: () => !hearsRoot,
    noRoot: () => (state.outcome = 'no root'),
  });
  return Object.assign(state, { rank, log, term, roles });
}

/** Of 7 ranks, those that are not `living` refuse connections. */
function electorate(living, optionsOf = (_rank) => ({})) {
  const world = new World();
  const roster = rosterOf(7);
  const all = new Map(living.map((rank) => [rank, elector(world, rank, roster, optionsOf(rank))]));
  const ranksThat = (test) => living.filter((rank) => test(all.get(rank)));
  const removedBy = (rank) => all.get(rank).win.removed.map((each) => `${each.rank} ${each.cause}`);
  return { world, all, ranksThat, removedBy, winners: () => ranksThat(({ win }) => win) };
}

test(`a dead root's heir wins at once, and all promise it the next term`, () => {
  const { world, all, winners, removedBy, ranksThat } = electorate([1, 2, 3, 4, 5, 6]);
  world.run(50);
  expect(winners()).toEqual([2]);
  expect(removedBy(2)).toEqual(['0 gone']);
  expect(all.get(2).win.term).toBe(2);
  expect(ranksThat(({ term }) => term.promised !== 2 || term.promisedTo !== 'nonce-2')).toEqual([]);
  expect(ranksThat(({ roles }) => roles.current.kind === 'follower')).toEqual([1, 3, 4, 5, 6]);
});

test('dead heirs are passed over', () => {
  const { world, winners, removedBy } = electorate([1, 3, 4, 5]);
  world.run(50);
  expect(winners()).toEqual([4]);
  expect(removedBy(4)).toEqual(['0 gone', '2 gone', '6 gone']);
});

test('the winner first fetches the newest log', () => {
  const { world, all, winners } = electorate([1, 2, 3, 4, 5, 6]);
  for (const index of [1, 2, 3]) all.get(5).log.add(xcastEntry(1, index));
  all.get(3).log.add(xcastEntry(1, 1));
  world.run(50);
  expect(winners()).toEqual([2]);
  expect(all.get(2).log.last).toBe(3);
});

test('a new term is above every promise', () => {
  const { world, all } = electorate([1, 2, 3, 4, 5, 6]);
  all.get(3).term.raise(5, 'an earlier candidate');
  world.run(50);
  expect(all.get(2).win.term).toBe(6);
});

test('of two sides only the larger gets a root, and not before a timeout', () => {
  const { world, winners, removedBy, ranksThat } = electorate([1, 2, 3, 4, 5, 6]);
  world.cut(2, 6);
  world.run(timeoutMs - 1);
  expect(winners()).toEqual([]);
  world.run(2 * timeoutMs);
  expect(winners()).toEqual([4]);
  expect(removedBy(4)).toEqual(['0 gone', '2 silent', '6 silent']);
  expect(ranksThat(({ outcome }) => outcome === 'outnumbered')).toEqual([2]);
});

test('a candidate needs a majority of an unconfirmed view too', () => {
  const { world, all, winners, ranksThat } = electorate([1, 2, 3, 4, 5, 6]);
  // The old root may have confirmed this view, in which the joiners are the majority.
  const joined = [7, 8, 9, 10, 11, 12, 13];
  for (const { log } of all.values()) log.add(viewEntry(1, 1, { joined }));
  world.cut(...joined);
  world.run(3 * timeoutMs);
  expect(winners()).toEqual([]);
  expect(ranksThat(({ outcome }) => outcome === 'outnumbered')).toHaveLength(1);
});

test('one daemon that cannot hear the root gets no votes from those who can', () => {
  const { world, all, winners, ranksThat } = electorate([1, 2, 3, 4, 5, 6], (rank) => ({
    hearsRoot: rank !== 2,
  }));
  world.daemon(0, logOf(rosterOf(7)), { greet() {} });
  world.run(4 * timeoutMs);
  expect(winners()).toEqual([]);
  expect(ranksThat(({ term }) => term.promised > 1)).toEqual([]);
  expect(all.get(2).outcome).toBe('outnumbered');
});

test.each([
  [true, undefined, [3]],
  [false, 'outnumbered', []],
])('the last survivor goes on only if it has a lease (%s)', (lease, outcome, expected) => {
  const { world, all, winners } = electorate([3], () => ({ lease }));
  world.run(50);
  expect([all.get(3).outcome, winners()]).toEqual([outcome, expected]);
});

test(`under survivors: 'root' nobody stands`, () => {
  const { world, ranksThat } = electorate([1, 2], () => ({ survivors: 'root' }));
  world.run(50);
  expect(
    ranksThat(({ outcome, roles }) => outcome === 'no root' && roles.current.kind === 'follower'),
  ).toEqual([1, 2]);
});

test('a daemon that is leaving neither stands nor counts', () => {
  const { world, all, winners, removedBy } = electorate([2, 6]);
  all.get(2).roles.becomeLeaving();
  world.run(50);
  expect(winners()).toEqual([6]);
  expect(all.get(6).win.removed).toContainEqual({ rank: 2, cause: 'left', excused: true });
  expect(removedBy(6)).toHaveLength(6);
});

test('a role changes only along the edges of its diagram', () => {
  const { roles } = elector(new World(), 1, rosterOf(2));
  expect(() => roles.becomeRoot({ term: 2 })).toThrow('only a candidate wins');
  expect(() => roles.becomeFollower()).toThrow('steps down');
  roles.becomeCandidate();
  expect(() => roles.becomeCandidate()).toThrow('only a follower stands');
  roles.becomeLeaving();
  for (const change of ['becomeFollower', 'becomeCandidate', 'becomeFounder', 'becomeLeaving'])
    expect(() => roles[change]()).toThrow('broken invariant');
});
