import { describeBug } from '../controller/breakdown.ts';
import type { ProcessListener } from './machine.ts';
import type { SendReport } from './reporter.ts';

/** A throw would otherwise end up in the machine, which all jobs share. This makes it end the rank's job. */
export function guardedListener(listener: ProcessListener, report: SendReport): ProcessListener {
  const guard = (work: () => void): void => {
    try {
      work();
    } catch (error) {
      report({ type: 'broke-down', bug: describeBug(error) });
    }
  };
  return {
    started: (pid) => guard(() => listener.started(pid)),
    output: (stream, bytes) => guard(() => listener.output(stream, bytes)),
    exited: (exit) => guard(() => listener.exited(exit)),
    closed: () => guard(() => listener.closed()),
  };
}
