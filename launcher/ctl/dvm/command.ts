/** What radixctl's DVM commands have in common. They read options as radixrun does, so hosts are spelt the same. */
import { type Draft, text } from '../../cli/draft.ts';
import { print } from '../../cli/report.ts';
import type { Option, OptionGroup } from '../../cli/scan.ts';
import { DvmClient } from '../../dvm/client.ts';
import { locate } from '../../dvm/locate.ts';

export interface Invocation extends Draft {
  /** The words that are not options. */
  readonly words: string[];
  /** The command's own options, by their long names. One that takes no value has an empty one. */
  readonly given: Map<string, string>;
}

export interface DvmCommand {
  readonly name: string;
  /** `JOB` is exactly one word, and `[HOST...]` any number. */
  readonly operands: '' | 'JOB' | '[HOST...]';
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

export const COMMON_OPTIONS: readonly Option<Invocation>[] = [
  {
    names: ['dvm'],
    values: ['FILE'],
    help: "The DVM's contact file. Needless if you have only one",
    apply: text('dvm'),
  },
  { names: ['json'], help: 'Print JSON', apply: (invocation) => void (invocation.json = true) },
  { names: ['h', 'help'], help: 'Show this text', apply: (invocation) => void (invocation.shows = 'help') },
];

export async function withDvm<T>({ options }: Invocation, use: (dvm: DvmClient) => Promise<T>): Promise<T> {
  const dvm = await DvmClient.connect(await locate(options.dvm));
  return use(dvm).finally(() => dvm.close());
}

export function say(message: string): void {
  print('stderr', `radixctl: ${message}\n`);
}

/** A command's result, on standard output. */
export function show({ json }: Invocation, value: object, words: string): void {
  if (json) print('stdout', `${JSON.stringify(value)}\n`);
  else if (words !== '') print('stdout', `${words}\n`);
}
