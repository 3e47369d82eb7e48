// The controller alone, fed with inputs by hand.

import { expect, test } from 'vitest';
import { apply } from '../../lib/jobs/controller/controller.ts';
import { initialState } from '../../lib/jobs/controller/state.ts';
import { specOn } from './specs.ts';

const ENDPOINT = { address: 'h1', port: 1 };

/** A job whose ranks 0 and 1 run on daemons 1 and 2, and start again alone if they are lost. */
function runningJob() {
  const state = initialState();
  const eventsOf = (input, nowMs = 10) =>
    apply(state, { job: 1, ...input }, nowMs).flatMap((effect) =>
      effect.type === 'event' ? effect.event : [],
    );
  const spec = specOn([1, 2], 1, { onFailure: 'restart', backoffMs: 0 });
  const hosts = spec.hosts.map((host) => ({ ...host, incarnation: 1 }));
  eventsOf({
    type: 'attach',
    token: 'a',
    client: { daemon: 0, incarnation: 1 },
    submit: { spec, specBytes: 0, hosts },
  });
  eventsOf({ type: 'prepared', host: 0, round: 1, endpoint: ENDPOINT });
  return { job: state.jobs[0]!, eventsOf };
}

const exited = (rank: number, attempt = 1) => ({
  type: 'exited',
  rank,
  attempt,
  exit: { kind: 'exited', status: 0 },
  drained: true,
});
const LOST = {
  type: 'daemon-lost',
  daemon: 2,
  incarnation: 1,
  cause: 'silent',
  heir: null,
  deadAfterMs: 500,
};
const OFFER = { type: 'offer', hosts: [{ name: 'h3', daemon: 3, incarnation: 1, slots: 1 }] };

test('a report that is logged twice counts once', () => {
  const { job, eventsOf } = runningJob();
  expect(eventsOf(exited(0))).toMatchObject([{ type: 'rank-exit', rank: 0 }]);
  expect(eventsOf(exited(0))).toEqual([]);
  expect(job.tally.succeeded).toBe(1);
});

test('a lost rank starts again only once it is surely dead, and its old host is no longer heard', () => {
  const { eventsOf } = runningJob();
  eventsOf(exited(0));
  eventsOf(LOST);
  eventsOf(OFFER);
  expect(eventsOf(exited(1))).toEqual([]);
  expect(eventsOf({ type: 'tick' }, 509)).toEqual([]);
  expect(eventsOf({ type: 'tick' }, 510)).toEqual([]);
  expect(eventsOf({ type: 'present', host: 2, rollCall: 1 }, 510)).toMatchObject([
    { type: 'restart', ranks: [1], hosts: ['h3'] },
  ]);
  expect(eventsOf(exited(1), 510)).toEqual([]);
  expect(eventsOf(exited(1, 2), 510).at(-1)).toMatchObject({ type: 'job-end', status: 0 });
});

test.for([
  ['is active on its host', (job) => job.hosts[0].active.pop(), exited(0)],
  ['nothing runs on a host that is down', (job) => (job.hosts[0].state = 'down'), exited(0)],
  ['have a process there', (job) => (job.ranks[1].process = 'none'), LOST],
  ['only a rank that waits is started', (job) => job.waiting.push(1), { type: 'suspend', suspended: false }],
  ['never runs backwards', (job) => (job.submittedMs = 11), exited(0)],
] as const)('a damaged state breaks the invariant "%s"', ([invariant, damage, input]) => {
  const { job, eventsOf } = runningJob();
  damage(job);
  eventsOf(input);
  expect(job.breakdown?.bug).toContain(invariant);
});
