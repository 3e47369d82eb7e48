/** What radixctl's commands have in common. They read options as radixrun does, so hosts are spelt the same. */
import type { Draft } from '../cli/draft.ts';
import { print } from '../cli/report.ts';
import type { Option, OptionGroup } from '../cli/scan.ts';
import { letGoOfTerminal } from '../stdio/descriptors.ts';

export interface Invocation extends Draft {
  /** The words that are not options. */
  readonly words: string[];
  /** The command's own options, by their long names. One that takes no value has an empty one. */
  readonly given: Map<string, string>;
}

export interface Command {
  readonly name: string;
  /** As the help shows them: `JOB` is one word, `[NAME]` at most one, and `[HOST...]` any number. */
  readonly operands: string;
  /** Its operands are the user's text, so the first of them ends the options. */
  readonly takesText?: true;
  readonly summary: string;
  readonly details: string;
  readonly options?: readonly Option<Invocation>[];
  readonly groups?: readonly OptionGroup<Invocation>[];
  /** Gives the exit status. */
  run(invocation: Invocation): Promise<number>;
}

export function own(name: string, values: readonly string[], help: string): Option<Invocation> {
  return { names: [name], values, help, apply: ({ given }, { value }) => void given.set(name, value) };
}

export function say(message: string): void {
  print('stderr', `radixctl: ${message}\n`);
}

export function exit(status: number): never {
  letGoOfTerminal();
  process.exit(status);
}
