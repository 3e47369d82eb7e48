/** What the commands for a DVM have in common. */
import { constants } from 'node:os';
import { STATUS } from '../../../lib/jobs/events.ts';
import { text } from '../../cli/draft.ts';
import { print } from '../../cli/report.ts';
import type { Option } from '../../cli/scan.ts';
import { DvmClient } from '../../dvm-client/client.ts';
import { locate } from '../../dvm-client/locate.ts';
import { type Command, exit, type Invocation } from '../command.ts';
import type { Printed } from './json.ts';

export const DVM_OPTIONS: readonly Option<Invocation>[] = [
  {
    names: ['dvm'],
    values: ['FILE'],
    help: "The DVM's contact file. Needless if you have only one",
    apply: text('dvm'),
  },
  { names: ['json'], help: 'Print JSON', apply: (invocation) => void (invocation.json = true) },
];

/** Adds the common options. These commands run for long in front of pagers, so a signal too must spare the terminal. */
export function onDvm(command: Command): Command {
  return {
    ...command,
    options: [...(command.options ?? []), ...DVM_OPTIONS],
    run(invocation) {
      for (const signal of ['SIGINT', 'SIGTERM'] as const) {
        process.on(signal, () => exit(STATUS.signalBase + constants.signals[signal]));
      }
      return command.run(invocation);
    },
  };
}

export async function withDvm<T>({ options }: Invocation, use: (dvm: DvmClient) => Promise<T>): Promise<T> {
  const dvm = await DvmClient.connect(await locate(options.dvm));
  return use(dvm).finally(() => dvm.close());
}

/** A command's result, on standard output. */
export function show({ json }: Invocation, value: Printed, words: string): void {
  if (json) print('stdout', `${JSON.stringify(value)}\n`);
  else if (words !== '') print('stdout', `${words}\n`);
}
