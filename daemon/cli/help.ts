/** Lays out a help text in columns. Import this file only when help is asked for, because yargs is slow to load. */
import yargs from 'yargs';
import type { FlagGroup } from './flag.ts';

const HELP_COLUMNS = 100;

export function layOutHelp(usage: string, groups: readonly FlagGroup[]): Promise<string> {
  const parser = yargs([]).help(false).version(false).detectLocale(false).usage(usage);
  for (const { title, options } of groups) {
    for (const { names, values = [], help } of options) {
      if (help === undefined) continue;
      // yargs cannot show a placeholder for a value, so the placeholders are made a part of the name.
      const key = [names.find((name) => name.length > 1), ...values].join(' ');
      const alias = names.filter((name) => name.length === 1);
      parser.option(key, { alias, describe: help, group: `${title}:` });
    }
  }
  return parser.wrap(HELP_COLUMNS).getHelp();
}
