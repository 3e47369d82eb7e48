/**
 * Reads options from a table. A general parser cannot read prterun's syntax: long options take one dash or two,
 * some take two values, and only the table tells where the options end and the user's program begins.
 */
import { flagOf } from '../../daemon/completion.ts';
import type { OptionHelp } from '../../daemon/help.ts';
import { LaunchError } from '../errors.ts';
import { nearest } from '../options/nearest.ts';
import { quote } from '../options/values.ts';

/** What an option was given. A value that the option does not take is empty. */
export interface Given {
  /** The option as it was typed, for errors. */
  readonly flag: string;
  readonly value: string;
  readonly second: string;
}

export interface Option<T> extends OptionHelp {
  /** Users may expect it to differ between a job's programs, but it cannot. */
  readonly sameForAll?: true;
  /** Without this an empty value is refused: it is nearly always a variable that the script forgot to set. */
  readonly takesEmpty?: true;
  readonly apply: (target: T, given: Given) => void;
}

/** Options that the help shows together. `T` is what they fill in. */
export interface OptionGroup<T> {
  readonly title: string;
  readonly options: readonly Option<T>[];
}

export interface Scan<T> {
  readonly found: readonly { readonly option: Option<T>; readonly given: Given }[];
  /** The words from the first one that is not an option. */
  readonly rest: readonly string[];
}

/** `advice` says what to use in place of an option that is not in the table, by its name. */
export function scanOptions<T>(
  words: readonly string[],
  groups: readonly OptionGroup<T>[],
  advice: ReadonlyMap<string, string> = new Map(),
): Scan<T> {
  const table = new Map(
    groups.flatMap((group) =>
      group.options.flatMap((option) => option.names.map((name) => [name, option] as const)),
    ),
  );
  const found: { option: Option<T>; given: Given }[] = [];
  let next = 0;
  while (/^-./s.test(words[next] ?? '')) {
    const word = words[next++] as string;
    if (word === '--') break;
    const { flag, name, attached } = splitOption(word);
    const option = table.get(name);
    if (!option) throw unknownOption(flag, name, [...table.keys()], advice.get(name));
    const placeholders = option.values ?? [];
    const values = attached === undefined ? [] : [attached];
    if (values.length > placeholders.length) throw new LaunchError(`${flag} takes no value`);
    while (values.length < placeholders.length) {
      const value = words[next++];
      if (value === undefined || (value.startsWith('--') && table.has(splitOption(value).name))) {
        throw new LaunchError(`${flag} needs a value: ${flag} ${placeholders.join(' ')}`);
      }
      values.push(value);
    }
    if (!option.takesEmpty && values.includes('')) throw new LaunchError(`${flag} was given an empty value`);
    found.push({ option, given: { flag, value: values[0] ?? '', second: values[1] ?? '' } });
  }
  return { found, rest: words.slice(next) };
}

/** Takes `--name`, `-name`, either with `=value`, and a count joined to its option, as in `-n4`. */
function splitOption(word: string): { flag: string; name: string; attached: string | undefined } {
  const [, flag = word, attached] = /^(-(?:np|[ncN]))(\d+)$/.exec(word) ?? /^([^=]*)=(.*)$/s.exec(word) ?? [];
  return { flag, name: flag.replace(/^--?/, ''), attached };
}

function unknownOption(flag: string, name: string, names: string[], advice: string | undefined): LaunchError {
  if (advice !== undefined) return new LaunchError(`${flag} is not supported: ${advice}`);
  const long = names.filter((candidate) => candidate.length > 1);
  const guess =
    nearest(name, long) ?? long.find((candidate) => name.length > 2 && candidate.startsWith(name));
  const hint = guess === undefined ? 'see --help' : `did you mean ${flagOf(guess)}?`;
  return new LaunchError(`unknown option ${quote(flag)}: ${hint}`);
}
