import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { UserSignals } from '../../daemon/jobs/user-signals.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Who is sent the signal, when its copies come by these ways. */
function deliveries(ways: readonly string[], env: object = { SLURM_JOB_ID: '1' }) {
  const got: string[] = [];
  const rank = { deliver: () => got.push('one') };
  const signals = new UserSignals({ ...env }, { deliver: () => got.push('all') });
  const copies = {
    launcher: () => signals.ordered('SIGUSR1', rank),
    daemon: () => signals.reachedDaemon('SIGUSR1'),
    supervisor: () => signals.reachedSupervisor('SIGUSR1'),
    later: () => vi.runAllTimers(),
  };
  for (const way of [...ways, 'later']) copies[way]();
  return got;
}

test.for([
  [['launcher'], ['one']],
  [['daemon'], ['all']],
  [['launcher', 'daemon'], ['all']],
  [['daemon', 'supervisor'], []],
  [['launcher', 'supervisor', 'daemon'], []],
  [
    ['supervisor', 'daemon', 'later', 'daemon', 'later', 'launcher'],
    ['all', 'one'],
  ],
])("in a scheduler's job, a signal that reaches %j is passed on to %j", ([ways, got]) => {
  expect(deliveries(ways)).toEqual(got);
});

test("elsewhere, each of the launcher's signals is passed on", () => {
  expect(deliveries(['launcher', 'launcher'], {})).toEqual(['one', 'one']);
});
