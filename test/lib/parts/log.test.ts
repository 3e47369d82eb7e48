import { expect, test } from 'vitest';
import { Sequencer } from '../../../lib/overlay/consensus/root/sequencer.ts';
import { WireError } from '../../../lib/overlay/wire/codec.ts';
import { draftEntry, placeEntry } from '../../../lib/overlay/wire/entries.ts';
import { logOf, rosterOf, viewEntry, xcastEntry } from './world.ts';

function logWith(entries, survivors?) {
  const log = logOf(rosterOf(4), survivors);
  for (const entry of entries) expect(log.add(entry)).toBe(true);
  return log;
}

function applyDue(log) {
  const indexes = [];
  for (let entry = log.due; entry; entry = log.due) {
    log.markApplied(entry);
    indexes.push(entry.index);
  }
  return indexes;
}

test('an xcast may be applied on arrival, and a view only once it is confirmed', () => {
  const log = logWith([xcastEntry(1, 1), viewEntry(1, 2, { removed: [3] })]);
  expect(applyDue(log)).toEqual([1]);
  expect([log.tip.members, log.confirmed.members]).toEqual([
    [0, 1, 2],
    [0, 1, 2, 3],
  ]);
  log.confirm(2);
  expect(applyDue(log)).toEqual([2]);
  expect([log.stableView.members.length, log.unstableViews]).toEqual([4, [log.tip]]);
  log.stabilize(2);
  expect([log.stableView, log.unstableViews]).toEqual([log.tip, []]);
});

test('an xcast confirms the views before it', () => {
  expect(applyDue(logWith([viewEntry(1, 1, { removed: [3] }), xcastEntry(1, 2)]))).toEqual([1, 2]);
});

test(`under survivors: 'root' a view takes effect on arrival`, () => {
  expect(applyDue(logWith([viewEntry(1, 1, { removed: [3] })], 'root'))).toEqual([1]);
});

test('a repeated entry is ignored, and one after a gap is refused', () => {
  const log = logWith([xcastEntry(1, 1), xcastEntry(1, 1)]);
  expect(log.length).toBe(1);
  expect(() => log.add(xcastEntry(1, 3))).toThrow(WireError);
});

test(`a new root's view replaces the unconfirmed views of the old one`, () => {
  const log = logWith([
    xcastEntry(1, 1),
    viewEntry(1, 2, { removed: [2] }),
    viewEntry(1, 3, { removed: [3] }),
  ]);
  const takeover = viewEntry(2, 2, { root: 2, removed: [0] });
  expect(log.add(takeover)).toBe(true);
  expect(log.position).toEqual({ term: 2, index: 2, applied: 0 });
  expect(log.tip.members).toEqual([1, 2, 3]);
  expect(log.retainedBytes).toBe(xcastEntry(1, 1).frame.length + takeover.frame.length);
});

test('an applied entry is never replaced', () => {
  const log = logWith([xcastEntry(1, 1)]);
  applyDue(log);
  expect(log.add(viewEntry(2, 1, { root: 2, removed: [0] }))).toBe(false);
  expect(log.position).toEqual({ term: 1, index: 1, applied: 1 });
});

test('an entry is dropped only when it is both stable and applied, and its serial is remembered', () => {
  const log = logWith([xcastEntry(1, 1, 1, 7), xcastEntry(1, 2, 2, 9)]);
  const lengthAfter = (act) => {
    act();
    log.trim();
    return log.length;
  };
  expect(lengthAfter(() => log.stabilize(1))).toBe(2);
  expect(lengthAfter(() => applyDue(log))).toBe(1);
  expect(lengthAfter(() => log.stabilize(99))).toBe(0);
  expect([log.stable, log.retainedBytes]).toEqual([2, 0]);
  expect(Object.fromEntries(log.lastSerials())).toEqual({ 1: 7, 2: 9 });
  log.add(viewEntry(1, 3, { removed: [1] }));
  expect(Object.fromEntries(log.lastSerials())).toEqual({ 2: 9 });
});

test.each([
  ['is behind', { term: 1, index: 1, applied: 0 }, 1],
  ['is ahead in the same term', { term: 2, index: 5, applied: 2 }, 5],
  ['has entries that the new root dropped', { term: 1, index: 3, applied: 1 }, 1],
  ['is longer, but of an older term', { term: 1, index: 9, applied: 1 }, 1],
])('what is shared with a log that %s', (_, position, shared) => {
  const log = logWith([xcastEntry(1, 1), viewEntry(2, 2, { root: 2, removed: [0] }), xcastEntry(2, 3)]);
  expect(log.sharedWith(position)).toBe(shared);
});

// A `WireError` ends the connection that the frame came on. Any later failure would close the daemon.
test.each(['xcast', 'fence', 'mended', 'view'])(
  'a %s entry with a malformed body never gets into a log',
  (kind) => {
    const log = logWith([]);
    const draft = draftEntry(kind, 1, 1, Buffer.of(1, 2));
    const sequencer = new Sequencer({ log }, 1);
    expect(() => sequencer.propose(log.tip.member(1), draft)).toThrow(WireError);
    expect(() => log.add(placeEntry(draft, 1, 1))).toThrow(WireError);
    expect(log.length).toBe(0);
  },
);

test('an entry whose index or serial is not a whole number is malformed', () => {
  expect(() => xcastEntry(1, 0.5, 1, 1)).toThrow(WireError);
  expect(() => xcastEntry(1, 1, 1, Number.NaN)).toThrow(WireError);
});

test('broken invariants are noticed', () => {
  const log = logWith([viewEntry(1, 1, { removed: [3] }), viewEntry(1, 2, { removed: [2] })]);
  expect(() => log.markApplied(log.at(1))).toThrow('only a confirmed entry is applied');
  log.stabilize(2);
  expect(() => log.markApplied(log.at(2))).toThrow('in order');
  expect(() => log.add(xcastEntry(2, 3))).toThrow('a term begins with a view');
});
