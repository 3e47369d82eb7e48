// Turns what the system says about a process, or about a failed start, into an attempt's exit.

import { constants } from 'node:os';
import { type Exit, STATUS } from '../../lib/jobs/events.ts';

/** Thrown while a rank is being prepared, when it cannot start. */
export class Unstartable extends Error {
  readonly exit: Exit;

  constructor(status: number, detail: string) {
    super(detail);
    this.exit = { kind: 'unstartable', status, detail };
  }
}

/** What an error of `spawn` means for the job. */
export function startFailure(error: unknown, program: string): Exit {
  if (error instanceof Unstartable) return error.exit;
  const { code, message } = error as NodeJS.ErrnoException;
  const failure = (status: number, detail: string): Exit => ({ kind: 'unstartable', status, detail });
  switch (code) {
    case 'ENOENT':
      return failure(STATUS.notFound, `the interpreter that ${program} names was not found`);
    case 'E2BIG':
      return failure(STATUS.notExecutable, `the arguments and environment of ${program} are too long`);
    case 'EACCES':
    case 'ENOEXEC':
    case 'ETXTBSY':
      return failure(STATUS.notExecutable, `${program} cannot be executed (${code})`);
    case 'EMFILE':
    case 'ENFILE':
      return failure(STATUS.notStarted, 'the daemon has too many open files; raise `ulimit -n` there');
    case 'EAGAIN':
      return failure(STATUS.notStarted, 'the host has too many processes; raise `ulimit -u` there');
    default:
      return failure(STATUS.notStarted, message);
  }
}

export function exitOf(code: number | null, signal: string | null): Exit {
  if (signal === null) return { kind: 'exited', status: code ?? 0 };
  return { kind: 'exited', status: STATUS.signalBase + constants.signals[signal as NodeJS.Signals], signal };
}
