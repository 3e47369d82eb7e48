/** What a command of radixctl is. Each has a file in commands/, and a line in the list in commands.ts. */
import type { FlagGroup } from '../../daemon/cli/flag.ts';
import type { Defaulted, OptionTable, Values } from '../../daemon/cli/option.ts';
import type { Draft, LaunchFlag } from '../cli/draft.ts';
import { print } from '../cli/report.ts';
import { letGoOfTerminal } from '../stdio/descriptors.ts';

/** A command line that has been read. The flags that it shares with radixrun have filled in the `Draft`. */
export interface Invocation<Table extends OptionTable = {}> extends Draft {
  /** The words that are not flags or their values. */
  readonly words: string[];
  /** The values of the command's own options. */
  readonly values: Values<Table> & Defaulted<Table>;
}

export interface Command<Table extends OptionTable = {}> {
  readonly name: string;
  /** As the help shows them: `JOB` is one word, `[NAME]` at most one, and `[HOST...]` any number. */
  readonly operands: string;
  /** The operands are the user's text, so no flag is looked for after the first of them. */
  readonly takesText?: true;
  /** MCA parameters in the environment count for this command, as they do for radixrun. */
  readonly readsMcaEnvironment?: true;
  readonly summary: string;
  readonly details: string;
  /** The declarations of the command's own options. */
  readonly options?: Table;
  /** Flags that it shares with radixrun, which the help lists after its own. */
  readonly flags?: readonly LaunchFlag[];
  /** Whole sections of radixrun's flags. */
  readonly groups?: readonly FlagGroup<LaunchFlag>[];
  /** Resolves to the exit status. */
  run(invocation: Invocation<Table>): Promise<number>;
}

export function say(message: string): void {
  print('stderr', `radixctl: ${message}\n`);
}

export function exit(status: number): never {
  letGoOfTerminal();
  process.exit(status);
}
