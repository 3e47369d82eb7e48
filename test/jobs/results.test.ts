// What a result says of a job's failures. Every daemon works it out, so any client is told the same.
import { expect, test } from 'vitest';
import { DrivenController } from './driven-controller.ts';
import { specOn } from './specs.ts';

function withTasks(daemons: number[], commands: unknown[], policy = {}) {
  const driven = new DrivenController();
  driven.submit(specOn(daemons, 1, policy, { work: { kind: 'tasks', commands } }));
  return driven;
}

test('a task is listed with its latest failure, unless it has succeeded since', () => {
  const driven = withTasks([1, 2], ['a', 'b'.repeat(300)], {
    onFailure: 'restart',
    retries: 1,
    backoffMs: 0,
  });
  for (const [task, status] of [
    [0, 3],
    [1, 4],
    [0, 0],
    [1, 5],
  ]) {
    driven.exit(1, task, status);
    driven.reload();
  }
  expect(driven.of('job-end')).toMatchObject([
    {
      failedTasks: [
        { task: 1, text: `${'b'.repeat(199)}…`, host: 'h2', exit: { kind: 'exited', status: 5 } },
      ],
      failedTaskCount: 1,
    },
  ]);
});

test('a task that names its shell is listed with its line, and a packed one without', () => {
  const driven = withTasks([1, 2], [['bash', '-c', 'a &>b'], true], { onFailure: 'continue' });
  for (const task of [0, 1]) driven.exit(1, task, 3);
  expect(driven.of('job-end')).toMatchObject([{ failedTasks: [{ text: 'a &>b' }, { text: '' }] }]);
});

test('a task that went with a preempted host has failed, and one that was only stopped has not', () => {
  const driven = withTasks([1, 2], ['a', 'b'], { onFailure: 'abort' });
  driven.apply({ type: 'preempted', daemon: 1, incarnation: 1 });
  expect(driven.of('job-end')).toMatchObject([
    { failedTasks: [{ task: 0, host: 'h1', exit: { kind: 'lost', status: 123 } }], failedTaskCount: 1 },
  ]);
});

test('each attempt has the exception that was raised first in it, and only those that are shown are kept', () => {
  const driven = new DrivenController();
  const attempts = 30;
  driven.submit(specOn([1, 2], 1, { onFailure: 'restart-all', retries: attempts - 1, backoffMs: 0 }));
  driven.silent.add(2);
  for (let attempt = 1; attempt <= attempts; attempt++) {
    expect(driven.job().tally.firstExceptions.length).toBeLessThanOrEqual(22);
    const end = (rank: number, kind: string, time: number) => {
      const exit = { kind, status: 1, exception: { traceback: `${rank} in ${attempt}`, time } };
      driven.apply({ type: 'exited', job: 1, rank, attempt, exit, drained: true });
      driven.reload();
    };
    end(0, 'exited', 2);
    end(1, 'stopped', 1);
    driven.silent.delete(2);
    driven.tick(1);
    driven.silent.add(2);
  }
  const [{ failures, cause }] = driven.of('job-end');
  expect([...failures, cause].map(({ origin }) => origin.exception.traceback)).toEqual(
    [...Array.from({ length: 20 }, (_, index) => index + 1), attempts].map((attempt) => `1 in ${attempt}`),
  );
});
