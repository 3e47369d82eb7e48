/** Help and shell completion, from the option tables. Load this file only when asked: yargs takes long to load. */
import yargs, { type Argv } from 'yargs';
import { completionScript, flagOf } from './completion.ts';

export interface OptionHelp {
  /** Without dashes. The help shows the single letters and the first long name. */
  readonly names: readonly string[];
  /** A placeholder for each value that the option takes: two at most. */
  readonly values?: readonly string[];
  /** Without it, the option is a spelling kept for old scripts, and the help leaves it out. */
  readonly help?: string;
}

export interface Manual {
  readonly command: string;
  readonly usage: string;
  readonly groups: readonly { readonly title: string; readonly options: readonly OptionHelp[] }[];
  readonly epilogue: string;
}

const HELP_COLUMNS = 100;

export async function helpText(manual: Manual): Promise<string> {
  const parser = parserFor(manual).usage(manual.usage);
  for (const { title, options } of manual.groups) {
    for (const { names, values = [], help } of options.filter(isShown)) {
      // yargs has no placeholders for values, so they ride on the name.
      const key = [names.find((name) => name.length > 1), ...values].join(' ');
      const alias = names.filter((name) => name.length === 1);
      parser.option(key, { alias, describe: help, group: `${title}:` });
    }
  }
  return `${await parser.wrap(HELP_COLUMNS).getHelp()}\n\n${manual.epilogue}\n`;
}

export function completionOf({ command, groups }: Manual): string {
  const flags = groups.flatMap((group) =>
    group.options.filter(isShown).flatMap(({ names }) => names.map(flagOf)),
  );
  return completionScript(command, flags);
}

function parserFor(manual: Manual): Argv {
  return yargs([]).scriptName(manual.command).help(false).version(false).detectLocale(false);
}

function isShown(option: OptionHelp): boolean {
  return option.help !== undefined;
}
