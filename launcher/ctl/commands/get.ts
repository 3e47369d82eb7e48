import { readValue } from '../../../daemon/cli/kinds.ts';
import { printRaw } from '../../cli/report.ts';
import { count } from '../../options/values.ts';
import type { Command } from '../command.ts';
import { asRank, CALL_TIMEOUT } from '../rank.ts';

const OPTIONS = { timeoutMs: CALL_TIMEOUT };

export const GET: Command<typeof OPTIONS> = {
  name: 'get',
  operands: 'RANK KEY',
  summary: "Wait for a rank's value, and print it",
  details: `Text gets a newline, bytes are printed as they are, and other values as JSON.
The status is 1 if the rank ends without putting the key.`,
  options: OPTIONS,
  run({ words: [word = '', key = ''], values: { timeoutMs } }) {
    const rank = readValue(count(0), word, 'RANK');
    return asRank(
      async (job, signal) => printRaw('stdout', printedForm(await job.get(rank, key, { signal }))),
      timeoutMs,
    );
  },
};

/** A rank that uses radixrun/client can put any value, and not only text. */
function printedForm(value: unknown): string | Uint8Array {
  if (value instanceof Uint8Array) return value;
  if (typeof value === 'string' || typeof value === 'bigint') return `${value}\n`;
  return `${JSON.stringify(value, (_key, each: unknown) => (typeof each === 'bigint' ? String(each) : each))}\n`;
}
