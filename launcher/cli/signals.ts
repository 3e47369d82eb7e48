import { isatty } from 'node:tty';
import type { Launch } from '../launch.ts';
import { terminalState } from '../stdio/descriptors.ts';

type Handler = (signal: NodeJS.Signals) => void;

/** One keystroke can arrive twice: from the terminal, and passed on by a wrapper such as npm or timeout. */
const ECHO_MS = 50;

/** Passes this process's signals on to the job. Call the result to give them back their usual effect. */
export function relaySignals(job: Launch): () => void {
  let interruptedAt: number | undefined;
  /** The Ctrl-Z in force. The answer to an earlier one, which SIGCONT took back, must not stop this process. */
  let suspension: Promise<void> | undefined;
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
    if (suspension || interruptedAt !== undefined) return;
    const asked = (suspension = job.suspend());
    void asked.then(
      () => suspension === asked && interruptedAt === undefined && process.kill(process.pid, 'SIGSTOP'),
    );
  };
  const resume = (): void => {
    if (suspension) job.resume();
    else job.signal('SIGCONT');
    suspension = undefined;
  };

  handle(['SIGINT', 'SIGTERM', 'SIGQUIT'], interrupt);
  handle(['SIGHUP'], isUnderNohup() ? () => {} : interrupt);
  handle(['SIGUSR1', 'SIGUSR2'], (signal) => job.signal(signal));
  handle(['SIGCONT'], resume);
  // Until the daemons are up, these signals keep their usual effect, and stop the launcher along with its children.
  // If the launcher ran on, a child that was stopped halfway through its spawn would block the event loop for good,
  // and an ssh that asks for a password could not be brought to the foreground with the shell's `fg`.
  job.once('map', () => handle(['SIGTSTP', 'SIGTTIN', 'SIGTTOU'], suspend));
  return () => {
    for (const [signal, handler] of installed) process.off(signal, handler);
  };
}

/**
 * nohup works by ignoring SIGHUP, which Node undoes as it starts. Two signs of nohup remain: the shell sets `_` to
 * the command that it ran, and the process has a terminal although none of its standard streams is one.
 */
function isUnderNohup(): boolean {
  return (
    /(?:^|\/)nohup$/.test(process.env._ ?? '') || (terminalState() !== 'none' && ![0, 1, 2].some(isatty))
  );
}
