import { expect, test } from 'vitest';
import { Rounds } from '../../../lib/overlay/fence/rounds.ts';
import { pack } from '../../../lib/overlay/wire/codec.ts';
import { fromRuns, toRuns } from '../../../lib/overlay/wire/ranks.ts';
import { joiner, rosterOf } from './world.ts';

/** The root's side of a fence called `f`, among 4 members. */
function root() {
  const applied = { roster: rosterOf(4) };
  let generation = 0;
  let index = 0;
  const rounds = new Rounds({ loop: { mark() {} }, applied, generation: () => generation });

  /** Each rank gives its own number as data. Returns the outcomes that follow. */
  const enter = (ranks, { members, ...terms } = {}) => {
    const { epoch } = applied.roster;
    const who = members ? { members: toRuns(members), asOf: null } : { members: null, asOf: epoch };
    const usual = { name: 'f', ...who, onFailure: 'error', epoch, lost: [], generation };
    const contributions = ranks.map((rank) => [rank, terms.applied ?? index, Buffer.of(rank)]);
    rounds.receive(pack([{ terms: { ...usual, ...terms }, contributions }]));
    const outcomes = [];
    rounds.decide(({ result, to, failed, data }) => {
      outcomes.push({
        result,
        to: fromRuns(to),
        failed: fromRuns(failed),
        data: data.map(([, [byte]]) => byte),
      });
      return ++index;
    });
    return outcomes;
  };

  const view = ({ died = [], left = [], joined = [] }) => {
    const removed = [...died, ...left].map((rank) => ({
      rank,
      cause: died.includes(rank) ? 'gone' : 'left',
    }));
    applied.roster = applied.roster.next(1, { root: 0, joined: joined.map(joiner), removed });
    generation = ++index;
    rounds.newGeneration(true);
  };
  return { rounds, enter, view };
}

/** The terms with which a member repeats a call that it made before the latest view. */
const FROM_FIRST_VIEW = { epoch: 1, asOf: 1 };

test('a round ends when the last member enters, and the next starts empty', () => {
  const { rounds, enter } = root();
  expect(enter([3, 0])).toEqual([]);
  expect([rounds.absentees('f', 0), rounds.absentees('f', 1)]).toEqual([[1, 2], null]);
  expect(enter([2, 1])).toEqual([{ result: 'ok', to: [0, 1, 2, 3], failed: [], data: [0, 1, 2, 3] }]);
  expect(enter([0, 1, 2])).toEqual([]);
});

test.each([
  ['error', { result: 'failed', data: [] }],
  ['continue', { result: 'ok', data: [0, 1, 2] }],
])('a member that dies before it enters has failed (%s)', (onFailure, expected) => {
  const { enter, view } = root();
  enter([0], { onFailure });
  view({ died: [3] });
  const terms = { ...FROM_FIRST_VIEW, onFailure, lost: toRuns([3]) };
  expect(enter([0, 1], terms)).toEqual([]);
  expect(enter([2], terms)).toEqual([{ ...expected, to: [0, 1, 2], failed: [3] }]);
});

test('a member that dies after it has entered has not failed, and its data counts', () => {
  const { enter, view } = root();
  enter([3]);
  enter([0]);
  view({ died: [3] });
  expect(enter([0, 1, 2], { ...FROM_FIRST_VIEW, lost: toRuns([3]) })).toEqual([
    { result: 'ok', to: [0, 1, 2], failed: [], data: [0, 1, 2, 3] },
  ]);
});

test('a member that leaves is dropped', () => {
  const { enter, view } = root();
  enter([0]);
  view({ left: [3] });
  expect(enter([0, 1, 2], FROM_FIRST_VIEW)).toMatchObject([{ result: 'ok', to: [0, 1, 2], failed: [] }]);
});

test(`a later joiner's call counts for the next round`, () => {
  const { enter, view } = root();
  enter([0]);
  view({ joined: [4] });
  expect(enter([1, 2, 3, 4])).toEqual([]);
  expect(enter([0], FROM_FIRST_VIEW)).toMatchObject([{ to: [0, 1, 2, 3] }]);
  expect(enter([0, 1, 2, 3])).toMatchObject([{ to: [0, 1, 2, 3, 4] }]);
});

test('after a view only repeated contributions count', () => {
  const { enter, view } = root();
  enter([0]);
  view({ left: [3] });
  expect(enter([1, 2], FROM_FIRST_VIEW)).toEqual([]);
  expect(enter([0], { ...FROM_FIRST_VIEW, generation: 0 })).toEqual([]);
  expect(enter([0], FROM_FIRST_VIEW)).toHaveLength(1);
});

test('lists that do not overlap have a round each', () => {
  const { enter } = root();
  enter([0], { members: [0, 1] });
  expect(enter([2, 3], { members: [2, 3] })).toMatchObject([{ result: 'ok', to: [2, 3] }]);
  expect(enter([1], { members: [0, 1] })).toMatchObject([{ result: 'ok', to: [0, 1] }]);
});

test('lists that differ and overlap are a mismatch, also for a call that is still on its way', () => {
  const { rounds, enter } = root();
  enter([0], { members: [0, 1] });
  expect(enter([1], { members: [1, 2] })).toMatchObject([{ result: 'mismatch', to: [0, 1, 2] }]);
  enter([2], { members: [1, 2], applied: 0 });
  expect(rounds.absentees('f', 2)).toBeNull();
});

test('calls that differ in onFailure are a mismatch', () => {
  const { enter } = root();
  enter([0, 1, 2]);
  expect(enter([3], { onFailure: 'continue' })).toMatchObject([{ result: 'mismatch', to: [0, 1, 2, 3] }]);
});
