/**
 * Finds the flags in a command line. A general parser cannot read prterun's syntax: long flags take one dash or two,
 * some take two values, and only the list of flags tells where they end and the user's program begins.
 */
import { type FlagSyntax, flagOf, type Given } from './flag.ts';
import { quote, usageError } from './kinds.ts';
import { nearest } from './nearest.ts';

export interface Scan<Each> {
  readonly found: readonly { readonly flag: Each; readonly given: Given }[];
  /** The words from the first one that is not a flag or a flag's value. */
  readonly rest: readonly string[];
  /** True if `--` ended the flags, so that no word of `rest` can be one. */
  readonly hasEnded: boolean;
}

/** `advice` says, by a name that no flag has, what to use in its place. Throws BAD_ARGUMENT. */
export function scanFlags<Each extends FlagSyntax>(
  words: readonly string[],
  flags: readonly Each[],
  advice: ReadonlyMap<string, string> = new Map(),
): Scan<Each> {
  const byName = new Map(flags.flatMap((flag) => flag.names.map((name) => [name, flag] as const)));
  const found: { flag: Each; given: Given }[] = [];
  let next = 0;
  while (/^-./s.test(words[next] ?? '')) {
    const word = words[next++] as string;
    if (word === '--') return { found, rest: words.slice(next), hasEnded: true };
    const { typed, name, attached } = splitFlag(word);
    const flag = byName.get(name);
    if (!flag) throw unknownFlag(typed, name, [...byName.keys()], advice.get(name));
    const placeholders = flag.values ?? [];
    const values = attached === undefined ? [] : [attached];
    if (values.length > placeholders.length) throw usageError(`${typed} takes no value`);
    while (values.length < placeholders.length) {
      const assignment = flag.takesAssignment && /^([^=]*)=(.*)$/s.exec(values[0] ?? '');
      if (assignment) {
        values.splice(0, 1, ...assignment.slice(1));
        break;
      }
      const value = words[next++];
      if (value === undefined || (value.startsWith('--') && byName.has(splitFlag(value).name))) {
        throw usageError(`${typed} needs a value: ${typed} ${placeholders.join(' ')}`);
      }
      values.push(value);
    }
    if (!flag.takesEmpty && values.includes('')) throw usageError(`${typed} was given an empty value`);
    found.push({ flag, given: { flag: typed, value: values[0] ?? '', second: values[1] ?? '' } });
    while (flag.takesMany && words[next]?.startsWith('-') === false) {
      found.push({ flag, given: { flag: typed, value: words[next++] as string, second: '' } });
    }
  }
  return { found, rest: words.slice(next), hasEnded: false };
}

/** Takes `--name`, `-name`, either with `=value`, and a count joined to its flag, as in `-n4`. */
function splitFlag(word: string): { typed: string; name: string; attached: string | undefined } {
  const [, typed = word, attached] =
    /^(-(?:np|[ncN]))(\d+)$/.exec(word) ?? /^([^=]*)=(.*)$/s.exec(word) ?? [];
  return { typed, name: typed.replace(/^--?/, ''), attached };
}

function unknownFlag(typed: string, name: string, names: string[], advice: string | undefined): Error {
  if (advice !== undefined) return usageError(`${typed} is not supported: ${advice}`);
  const long = names.filter((candidate) => candidate.length > 1);
  const guess =
    nearest(name, long) ?? long.find((candidate) => name.length > 2 && candidate.startsWith(name));
  const hint = guess === undefined ? 'see --help' : `did you mean ${flagOf(guess)}?`;
  return usageError(`unknown option ${quote(typed)}: ${hint}`);
}
