// Turns what the system says about a process, or about a failed start, into an attempt's exit.

import { constants } from 'node:os';
import { getSystemErrorName } from 'node:util';
import { type Exit, STATUS } from '../../lib/jobs/events.ts';

/** Thrown while a rank is being prepared, when it cannot start. */
export class Unstartable extends Error {
  readonly exit: Exit;

  constructor(status: number, detail: string) {
    super(detail);
    this.exit = { kind: 'unstartable', status, detail };
  }
}

/** What an error on the way to a start means for the job. */
export function startFailure(error: unknown, program: string): Exit {
  if (error instanceof Unstartable) return error.exit;
  const { errno, message } = error as NodeJS.ErrnoException;
  const isShortage = errno === -constants.errno.EMFILE || errno === -constants.errno.ENFILE;
  return isShortage
    ? systemFailure(-errno, program)
    : { kind: 'unstartable', status: STATUS.notStarted, detail: message };
}

/** What it means that the system refused a keeper its pipes, its fork or its exec. */
export function systemFailure(errno: number, program: string): Exit {
  const failure = (status: number, detail: string): Exit => ({ kind: 'unstartable', status, detail });
  const code = getSystemErrorName(-errno);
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
      return failure(STATUS.notStarted, `${program} could not be started (${code})`);
  }
}

/** A wrapper or a shell that cannot run a script says only that the script was not found. This names the cause. */
export function interpreterFailure(script: string, interpreter: string): Exit {
  const hint = interpreter.endsWith('\r') ? '; the script has Windows line ends' : '';
  const detail = `the interpreter ${JSON.stringify(interpreter)} that ${script} names was not found${hint}`;
  return { kind: 'unstartable', status: STATUS.notFound, detail };
}

/** A real-time signal has no name of its own, and is called by its number: SIG40. */
export function exitOf(waitStatus: number): Exit {
  const number = waitStatus & 0x7f;
  if (number === 0) return { kind: 'exited', status: waitStatus >> 8 };
  const signal = Object.entries(constants.signals).find(([, each]) => each === number)?.[0] ?? `SIG${number}`;
  return { kind: 'exited', status: STATUS.signalBase + number, signal };
}

export function killedBy(signal: string): Exit {
  return exitOf(constants.signals[signal as NodeJS.Signals]);
}

export function lost(cause: 'lease' | 'killed'): Partial<Exit> {
  const detail = cause === 'lease' ? 'its daemon was out of touch for too long' : 'its supervisor was killed';
  return { kind: 'lost', status: STATUS.lost, detail };
}
