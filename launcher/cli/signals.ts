import { isatty } from 'node:tty';
import type { Launch } from '../launch.ts';
import { terminalState } from '../stdio/descriptors.ts';

type Handler = (signal: NodeJS.Signals) => void;

/** One keystroke can arrive twice: from the terminal, and passed on by a wrapper such as npm or timeout. */
const ECHO_MS = 50;

/** Passes this process's signals on to the job. Call the result to give them back their usual effect. */
export function relaySignals(job: Launch): () => void {
  let interruptedAt: number | undefined;
  let isSuspended = false;
  const installed: [NodeJS.Signals, Handler][] = [];
  const handle = (signals: readonly NodeJS.Signals[], handler: Handler): void => {
    for (const signal of signals) {
      installed.push([signal, handler]);
      process.on(signal, handler);
    }
  };

  const interrupt: Handler = (signal) => {
    if (interruptedAt === undefined) job.cancel(signal);
    // Schedulers repeat SIGTERM without meaning to cut the grace time short.
    else if (signal === 'SIGINT' && performance.now() - interruptedAt > ECHO_MS) job.cancel('SIGKILL');
    interruptedAt ??= performance.now();
  };
  const suspend = (): void => {
    if (isSuspended || interruptedAt !== undefined) return;
    isSuspended = true;
    void job
      .suspend()
      .then(() => isSuspended && interruptedAt === undefined && process.kill(process.pid, 'SIGSTOP'));
  };
  const resume = (): void => {
    if (isSuspended) job.resume();
    else job.signal('SIGCONT');
    isSuspended = false;
  };

  handle(['SIGINT', 'SIGTERM', 'SIGQUIT'], interrupt);
  handle(['SIGHUP'], isUnderNohup() ? () => {} : interrupt);
  handle(['SIGUSR1', 'SIGUSR2'], (signal) => job.signal(signal));
  handle(['SIGCONT'], resume);
  // Until the daemons are up, the launcher stops together with its children. One that is stopped halfway
  // through its spawn would block the loop for good, and an ssh that wants a password needs the shell's `fg`.
  job.once('map', () => handle(['SIGTSTP', 'SIGTTIN', 'SIGTTOU'], suspend));
  return () => {
    for (const [signal, handler] of installed) process.off(signal, handler);
  };
}

/**
 * nohup works by ignoring SIGHUP, which Node undoes as it starts. What remains of it is the shell's note of the
 * command that it ran, and streams that all lead away from the terminal.
 */
function isUnderNohup(): boolean {
  return (
    /(?:^|\/)nohup$/.test(process.env._ ?? '') || (terminalState() !== 'none' && ![0, 1, 2].some(isatty))
  );
}
