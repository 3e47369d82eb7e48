import { isatty } from 'node:tty';
import type { Launch } from '../launch.ts';
import { terminalState } from '../stdio/descriptors.ts';
import { say } from './report.ts';

/** One keystroke can arrive twice: from the terminal, and passed on by a wrapper such as npm or timeout. */
const ECHO_MS = 50;

/** Passes this process's signals on to the job. Call the result to give them back their usual effect. */
export function relaySignals(job: Launch): () => void {
  let interruptedAt: number | undefined;
  let isSuspended = false;
  let hasStarted = false;
  

  const interrupt = (signal: NodeJS.Signals): void => {
    if (interruptedAt === undefined) job.cancel(signal);
    // Schedulers repeat SIGTERM without meaning to cut the grace time short.
    else if (signal === 'SIGINT' && performance.now() - interruptedAt > ECHO_MS) job.cancel('SIGKILL');
    interruptedAt ??= performance.now();
  };
  const suspend = (): void => {
    if (isSuspended) return;
    if (!hasStarted) say('stopping as soon as the daemons are up');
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
  const relay = (signal: NodeJS.Signals): void => job.signal(signal);

  const handlers = Object.entries({
    SIGINT: interrupt,
    SIGTERM: interrupt,
    SIGQUIT: interrupt,
    SIGHUP: isUnderNohup() ? () => {} : interrupt,
    SIGUSR1: relay,
    SIGUSR2: relay,
    SIGTSTP: suspend,
    
    SIGCONT: resume,
  });
  for (const [signal, handler] of handlers) process.on(signal, handler);
  job.once('job-start', () => {
    hasStarted = true;
    // A background pipeline gets these when its pager touches the terminal. Until now it could have been ssh,
    // asking for a password, and then the launcher had to stop at once so that the shell offers `fg`.
    for (const signal of ['SIGTTIN', 'SIGTTOU']) {
      handlers.push([signal, suspend]);
      process.on(signal, suspend);
    }
  });
  return () => {
    for (const [signal, handler] of handlers) process.off(signal, handler);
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
