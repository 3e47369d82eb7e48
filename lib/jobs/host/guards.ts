// The machine and the clock serve all jobs of a daemon. A throw in what they call for one job must end only that job.

import { describeBug } from '../controller/breakdown.ts';
import type { JobClock } from '../overlay.ts';
import type { ProcessListener } from './machine.ts';
import type { SendReport } from './reporter.ts';

export function guard(report: SendReport, work: () => void): void {
  try {
    work();
  } catch (error) {
    report({ type: 'broke-down', bug: describeBug(error) });
  }
}

export function guardedListener(listener: ProcessListener, report: SendReport): ProcessListener {
  return {
    started: (pid) => guard(report, () => listener.started(pid)),
    output: (stream, bytes) => guard(report, () => listener.output(stream, bytes)),
    exited: (exit) => guard(report, () => listener.exited(exit)),
    closed: () => guard(report, () => listener.closed()),
  };
}

export function guardedClock(clock: JobClock, report: SendReport): JobClock {
  return {
    now: () => clock.now(),
    after: (delayMs, run) => clock.after(delayMs, () => guard(report, run)),
    defer: (run) => clock.defer(() => guard(report, run)),
  };
}
