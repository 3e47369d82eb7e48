import { constants } from 'node:os';
import type { JobResult } from '../../../lib/jobs/events.ts';
import { LaunchError } from '../../errors.ts';
import { parseInteger, quote } from '../../options/values.ts';
import { type Command, type Invocation, own, say } from '../command.ts';
import { show, withDvm } from './command.ts';

export const WAIT: Command = {
  name: 'wait',
  operands: 'JOB',
  summary: 'Wait for a job, and exit with its status',
  details: 'The job may have ended already. The status is 125 if the DVM does not know it.',
  async run(invocation) {
    const job = jobOf(invocation);
    const result = await withDvm(invocation, (dvm) => dvm.call({ type: 'wait', job }));
    show(invocation, result, '');
    return endWith(invocation, result);
  },
};

export const KILL: Command = {
  name: 'kill',
  operands: 'JOB',
  summary: 'End a job, running or queued',
  details: `Its ranks get SIGTERM, and SIGKILL after its grace time. It returns once the job has ended.
With TERM, INT, QUIT, HUP or KILL, --signal ends the job. Any other is only passed on.`,
  options: [{ ...own('signal', ['NAME'], 'Send this signal, such as KILL or USR1'), names: ['s', 'signal'] }],
  async run(invocation) {
    const job = jobOf(invocation);
    const signal = parseSignal(invocation.given.get('signal') ?? 'TERM');
    if (!ENDING_SIGNALS.includes(signal)) {
      await withDvm(invocation, (dvm) => dvm.call({ type: 'signal', job, signal }));
      show(invocation, { job, signal }, '');
      return 0;
    }
    const result = await withDvm(invocation, (dvm) => dvm.call({ type: 'kill', job, signal }));
    if (result.outcome !== 'cancelled') say(`job ${job} had ended already, with status ${result.status}`);
    show(invocation, result, '');
    return 0;
  },
};

const ENDING_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGQUIT', 'SIGHUP', 'SIGKILL'];

export function jobOf({ words: [word = ''] }: Invocation): number {
  return parseInteger(word, 'the number of a job', 1, Number.MAX_SAFE_INTEGER);
}

export function endWith({ json }: Invocation, { status, message }: JobResult): number {
  if (!json && message !== '') say(message);
  return status;
}

function parseSignal(text: string): string {
  const wanted = `SIG${text.toUpperCase().replace(/^SIG/, '')}`;
  const [name] =
    Object.entries(constants.signals).find(([each, number]) => each === wanted || `${number}` === text) ?? [];
  if (name === undefined)
    throw new LaunchError(`--signal must be a signal like TERM or USR1, not ${quote(text)}`);
  return name;
}
