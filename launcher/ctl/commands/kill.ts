import { constants } from 'node:os';
import type { Kind } from '../../../daemon/cli/kinds.ts';
import type { OptionTable } from '../../../daemon/cli/option.ts';
import * as v from '../../../lib/valibot.ts';
import { LaunchError } from '../../errors.ts';
import { releaseDaemons, withAnyJob } from '../any-job.ts';
import { type Command, say } from '../command.ts';
import { show } from '../dvm.ts';
import { jobOf } from '../jobs.ts';

const ENDING_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGQUIT', 'SIGHUP', 'SIGKILL'];

/** A signal's number, or its name in any case and with or without SIG. */
const SIGNAL: Kind<string> = {
  schema: v.picklist(Object.keys(constants.signals), 'a signal like TERM or USR1'),
  placeholder: 'NAME',
  parse(text) {
    const [name] = Object.entries(constants.signals).find(([, number]) => `${number}` === text) ?? [];
    return name ?? `SIG${text.toUpperCase().replace(/^SIG/, '')}`;
  },
};

const OPTIONS = {
  signal: { names: ['s', 'signal'], kind: SIGNAL, help: 'Send this signal, such as KILL or USR1' },
} satisfies OptionTable;

export const KILL: Command<typeof OPTIONS> = {
  name: 'kill',
  operands: 'JOB',
  summary: 'End a job, running or queued',
  details: `Its ranks get SIGTERM, and SIGKILL after its grace time. It returns once the job has ended.
With TERM, INT, QUIT, HUP or KILL, --signal ends the job. Any other is only passed on.`,
  options: OPTIONS,
  async run(invocation) {
    const job = jobOf(invocation);
    const { signal = 'SIGTERM' } = invocation.values;
    if (!ENDING_SIGNALS.includes(signal)) {
      await withAnyJob(invocation, job, {
        live: (dvm) => dvm.call({ type: 'signal', job, signal }),
        ended: () => Promise.reject(new LaunchError(`job ${job} has ended`)),
      });
      show(invocation, { job, signal }, '');
      return 0;
    }
    const result = await withAnyJob(invocation, job, {
      async live(dvm) {
        const told = await dvm.call({ type: 'kill', job, signal });
        await releaseDaemons(dvm, told);
        return told;
      },
      ended: (stored) => stored.result,
    });
    if (result.outcome !== 'cancelled') say(`job ${job} had ended already, with status ${result.status}`);
    show(invocation, result, '');
    return 0;
  },
};
