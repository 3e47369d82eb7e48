// The checker must object to each way of spoiling a sound history.
import { beforeAll, expect, test } from 'vitest';
import { checkHistory } from '../../sim/check/index.ts';
import { ACTIVITIES } from '../../sim/history/workload.ts';
import { fixedWorkload } from '../../sim/plan/crash-points.ts';
import { runPlan } from '../../sim/plan/run.ts';

let sound;
beforeAll(async () => {
  const steps = [{ kind: 'kill', who: 1, waitTimeouts: 0.1, burst: true, frames: 30 }];
  const plan = { ...fixedWorkload(6, 'ack'), activities: ACTIVITIES, callsPerBurst: 40, steps };
  sound = (await runPlan(plan)).history;
});

const got = (kind) => (seen) =>
  seen.life === 3 && seen.info?.kind === kind && seen.sender !== 1 && seen.topic === 'quick';
const lastView = (seen) => seen.life === 3 && seen.view?.deaths.length > 0;
const fenceResult = (seen) => seen.life === 3 && seen.outcome?.data?.length >= 5;
const everywhere = true;

/** What to find, and what to put in its place: in the first match only, unless `everywhere`. */
const SPOILERS = [
  ['wrong-place', lastView, (seen) => [{ ...seen, place: { parent: 2, children: [] } }]],
  [
    'root-moved',
    (seen) => seen.view?.deaths.length,
    (seen) => [{ ...seen, view: { ...seen.view, root: 2 } }],
    everywhere,
  ],
  ['views-differ', lastView, (seen) => [{ ...seen, view: { ...seen.view, size: 7 } }]],
  ['epoch-skipped', lastView, (seen) => [seen, seen]],
  ['died-twice', lastView, (seen) => [seen, seen]],
  ['view-incoherent', lastView, (seen) => [{ ...seen, view: { ...seen.view, failed: [] } }]],
  ['overlay-split', lastView, () => []],
  ['death-unnoticed', (seen) => seen.view?.deaths.length, () => [], everywhere],
  ['lost-without-cause', (seen) => seen.type === 'harm', () => []],
  [
    'lost-without-cause',
    (seen) => seen.stats,
    ({ life, atMs }) => [{ type: 'closed', reason: 'evicted', life, atMs }],
  ],
  [
    'closed-by-error',
    (seen) => seen.stats,
    ({ life, atMs }) => [{ type: 'closed', reason: 'error', life, atMs }],
  ],
  [
    'noticed-late',
    (seen) => seen.view?.deaths.length,
    (seen) => [{ ...seen, atMs: seen.atMs + 1500 }],
    everywhere,
  ],
  [
    'heard-the-dead',
    (seen) => seen.life === 3 && seen.sender === 1,
    (seen) => [{ ...seen, info: { ...seen.info, epoch: 99 } }],
  ],
  ['message-wrong', got('send'), (seen) => [{ ...seen, intact: false }]],
  ['message-wrong', got('send'), (seen) => [{ ...seen, life: 4 }]],
  ['xcast-repeated', got('xcast'), (seen) => [seen, seen]],
  ['xcast-missed', got('xcast'), () => []],
  ['xcast-undone', (seen) => seen.info?.kind === 'xcast' && seen.sender === 2, () => [], everywhere],
  ['xcast-epochs-differ', got('xcast'), (seen) => [{ ...seen, info: { ...seen.info, epoch: 0 } }]],
  ['send-repeated', got('send'), (seen) => [seen, seen]],
  ['send-missing', got('send'), () => [], everywhere],
  ['ack-untrue', got('send'), () => [], everywhere],
  ['outcomes-differ', fenceResult, (seen) => [{ ...seen, outcome: { ...seen.outcome, epoch: 99 } }]],
  [
    'member-skipped',
    (seen) => seen.outcome?.data,
    (seen) => [{ ...seen, outcome: { ...seen.outcome, data: seen.outcome.data.slice(1) } }],
    everywhere,
  ],
  [
    'living-failed',
    (seen) => seen.outcome?.data,
    (seen) => [{ ...seen, outcome: { ...seen.outcome, failed: [2] } }],
    everywhere,
  ],
  ['fence-hangs', fenceResult, () => []],
  ['fence-fails', fenceResult, (seen) => [{ ...seen, outcome: { error: 'CLOSED' } }]],
  [
    'get-wrong',
    (seen) => seen.outcome?.owner !== undefined,
    (seen) => [{ ...seen, outcome: { owner: (seen.outcome.owner + 1) % 6 } }],
  ],
  ['retained', (seen) => seen.stats, (seen) => [{ ...seen, stats: { ...seen.stats, retainedBytes: 1 } }]],
  ['breakdown', (seen) => seen.phase === 'ended', () => []],
];

const rulesBrokenBy = (observations) => checkHistory({ ...sound, observations }).map(({ rule }) => rule);

test('a sound history passes', () => {
  expect(checkHistory(sound)).toEqual([]);
});

test.each(SPOILERS)('%s', (rule, matches, replace, all) => {
  const first = sound.observations.find(matches);
  const spoilt = sound.observations.flatMap((seen) =>
    (all ? matches(seen) : seen === first) ? replace(seen) : seen,
  );
  expect(rulesBrokenBy(spoilt)).toContain(rule);
});

test('xcast-orders-differ', () => {
  const [first, ...later] = sound.observations.filter(got('xcast'));
  const second = later.find(({ sender }) => sender !== first.sender);
  const swapped = sound.observations.map((seen) =>
    seen === first ? second : seen === second ? first : seen,
  );
  expect(rulesBrokenBy(swapped)).toContain('xcast-orders-differ');
});

test('held-by-stall', () => {
  const late = sound.observations.find(fenceResult);
  expect(rulesBrokenBy([...sound.observations.filter((seen) => seen !== late), late])).toContain(
    'held-by-stall',
  );
});

test('what a daemon saw long before it died is held against it', () => {
  const spoilt = sound.observations.map((seen) =>
    seen.life === 1 && seen.view ? { ...seen, view: { ...seen.view, size: 7 } } : seen,
  );
  expect(rulesBrokenBy(spoilt)).toContain('views-differ');
});
