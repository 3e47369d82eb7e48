import { expect, test } from 'vitest';
import { apply } from '../../lib/jobs/controller/controller.ts';
import { jobsOf } from '../../lib/jobs/controller/job-index.ts';
import { JOB_LIMITS } from '../../lib/jobs/limits.ts';
import { DrivenController } from './driven-controller.ts';

/** A DVM of one slot, whose hosts answer nothing. Job 1 has the slot. */
function dvmWithQueue(timeoutsMs: number[]) {
  const dvm = new DrivenController([1]);
  dvm.share(1);
  const events: unknown[] = [];
  dvm.apply = (input) => {
    for (const effect of apply(dvm.state, input, dvm.nowMs))
      if (effect.type === 'event') events.push(effect.event);
  };
  for (const timeoutMs of timeoutsMs) dvm.share(1, { timeoutMs });
  return { dvm, events };
}

test('an input looks at a handful of the jobs in a full queue', () => {
  const { dvm, events } = dvmWithQueue(
    Array.from({ length: JOB_LIMITS.maxQueuedJobs }, (_, job) => 1000 + job),
  );
  const seen = new Set<number>();
  for (const job of dvm.state.jobs) {
    for (const field of ['queue', 'wakeMs', 'token', 'search', 'hosts', 'spec']) {
      let value = job[field];
      Object.defineProperty(job, field, {
        get: () => seen.add(job.id) && value,
        set(next) {
          value = next;
        },
      });
    }
  }
  events.length = 0;
  dvm.share(1);
  dvm.exit(1, 0);
  dvm.apply({ type: 'cancel', job: 5000, status: 143, signal: 'SIGTERM' });
  dvm.tick(1001);
  expect(events.filter(({ type }) => type === 'job-end').map(({ job, status }) => [job, status])).toEqual([
    [10_002, 125],
    [1, 0],
    [5000, 143],
    [2, 124],
    [3, 124],
  ]);
  expect(seen.size).toBeLessThan(10);
});

test('queued jobs time out in the order of their deadlines, also on a daemon that has just joined', () => {
  const { dvm } = dvmWithQueue([300, 100, 0, 200, 100]);
  const left = () => dvm.state.jobs.map(({ id }) => id);
  dvm.tick(100);
  expect([left(), jobsOf(dvm.state).wakeMs]).toEqual([[1, 2, 4, 5], 200]);
  dvm.reload();
  dvm.tick(100);
  expect([left(), jobsOf(dvm.state).wakeMs]).toEqual([[1, 2, 4], 300]);
});

test('a job that would make the state too large to send is refused, until others have ended', () => {
  const dvm = new DrivenController([1]);
  dvm.specBytes = JOB_LIMITS.maxSpecBytes;
  for (let count = 0; count < 4; count++) dvm.share(1);
  const ends = () => dvm.events.filter(({ type }) => type === 'job-end');
  expect(ends()).toMatchObject([{ id: 4, status: 125, message: expect.stringContaining('640 MiB') }]);
  dvm.exit(1, 0);
  dvm.share(1);
  expect(dvm.state.jobs.map(({ id }) => id)).toEqual([2, 3, 5]);
});
