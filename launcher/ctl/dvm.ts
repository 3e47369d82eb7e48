/** What the commands for a DVM have in common. */
import { constants } from 'node:os';
import { STATUS } from '../../lib/jobs/events.ts';
import { declaredFlags, type LaunchFlag } from '../cli/draft.ts';
import { print } from '../cli/report.ts';
import { locate } from '../dvm-client/locate.ts';
import { LocatedClient } from '../dvm-client/located-client.ts';
import { DVM_OPTIONS } from '../options/declared/daemons.ts';
import { type Command, exit, type Invocation } from './command.ts';
import type { Printed } from './json.ts';

export const DVM_FLAGS: readonly LaunchFlag[] = [
  ...declaredFlags({
    dvm: { ...DVM_OPTIONS.dvm, help: "The DVM's contact file. Needless if you have only one" },
  }),
  { names: ['json'], help: 'Print JSON', apply: (draft) => void (draft.json = true) },
];

/**
 * Adds the flags that every command for a DVM has. Such a command can run for long in front of a pager, so a signal
 * too ends it through `exit`, which leaves the terminal's settings to the pager.
 */
export function onDvm(command: Command): Command {
  return {
    ...command,
    flags: [...(command.flags ?? []), ...DVM_FLAGS],
    run(invocation) {
      for (const signal of ['SIGINT', 'SIGTERM'] as const) {
        process.on(signal, () => exit(STATUS.signalBase + constants.signals[signal]));
      }
      return command.run(invocation);
    },
  };
}

export async function withDvm<T>(
  { options }: Invocation,
  use: (dvm: LocatedClient) => Promise<T>,
): Promise<T> {
  const dvm = await LocatedClient.connect(await locate(options.dvm));
  return use(dvm).finally(() => dvm.close());
}

/** Prints a command's result on standard output: `value` with --json, and otherwise `words`. */
export function show({ json }: Invocation, value: Printed, words: string): void {
  if (json) print('stdout', `${JSON.stringify(value)}\n`);
  else if (words !== '') print('stdout', `${words}\n`);
}
