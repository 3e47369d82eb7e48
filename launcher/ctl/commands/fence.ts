import { choice } from '../../../daemon/cli/kinds.ts';
import type { OptionTable } from '../../../daemon/cli/option.ts';
import { print } from '../../cli/report.ts';
import type { Command } from '../command.ts';
import { asRank, CALL_TIMEOUT } from '../rank.ts';

const OPTIONS = {
  onFailure: {
    names: ['on-failure'],
    kind: choice(['error', 'continue']),
    placeholder: 'POLICY',
    default: 'error',
    help: 'When a rank has ended without entering',
  },
  timeoutMs: CALL_TIMEOUT,
} satisfies OptionTable;

export const FENCE: Command<typeof OPTIONS> = {
  name: 'fence',
  operands: '[NAME]',
  summary: 'Wait until all ranks have entered the fence',
  details: `A rank's k-th fence of one name pairs with the others' k-th. If ranks have ended without
entering, the status is 1. With --on-failure continue it is 0, and their numbers are printed.`,
  options: OPTIONS,
  run: ({ words: [name], values: { onFailure, timeoutMs } }) =>
    asRank(async (job, signal) => {
      const { failed } = await job.fence(name, { onFailure, signal });
      for (const rank of failed) print('stdout', `${rank}\n`);
    }, timeoutMs),
};
