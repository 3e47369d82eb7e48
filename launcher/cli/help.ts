/** Help and shell completion, from the option tables. Load this file only when asked: yargs takes long to load. */
import yargs, { type Argv } from 'yargs';
import { completionScript } from '../../daemon/completion.ts';
import { flagOf, type Option, type OptionGroup } from './scan.ts';

export interface Manual<T> {
  readonly command: string;
  readonly usage: string;
  readonly groups: readonly OptionGroup<T>[];
  readonly epilogue: string;
}

const HELP_COLUMNS = 100;

export async function helpText<T>(manual: Manual<T>): Promise<string> {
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

export function completionOf<T>({ command, groups }: Manual<T>): string {
  const flags = groups.flatMap((group) =>
    group.options.filter(isShown).flatMap(({ names }) => names.map(flagOf)),
  );
  return completionScript(command, flags);
}

function parserFor<T>(manual: Manual<T>): Argv {
  return yargs([]).scriptName(manual.command).help(false).version(false).detectLocale(false);
}

function isShown<T>(option: Option<T>): boolean {
  return option.help !== undefined;
}
