/**
 * An option is declared once, in a table. The functions here derive the rest from the table: the option's flag with
 * its parser and help, the check of a value that is passed from code, and its default.
 */
import * as v from '../../lib/valibot.ts';
import { conforms, describeIssue, FIRST_ISSUE, plainObject, type Schema } from '../../lib/validation.ts';
import { unknownName } from '../options.ts';
import type { Flag, FlagSyntax, Given } from './flag.ts';
import { type Kind, readValue, usageError } from './kinds.ts';
import { nearest } from './nearest.ts';

/** An option that has a flag. The help adds the kind's choices and the default to the text of `help`. */
export interface Option<T = unknown> extends Omit<FlagSyntax, 'values'> {
  readonly kind: Kind<T>;
  /** What the help calls the value, in place of the kind's placeholder. */
  readonly placeholder?: string;
  readonly default?: T | undefined;
}

/** An option without a flag of its own. Code passes it, or a flag that is written by hand sets it. */
export interface CodeOption<T = unknown> {
  readonly kind: { readonly schema: Schema<T> };
  readonly names?: undefined;
  readonly default?: T | undefined;
}

/** Declarations, each under the name by which code knows the option's value. */
export type OptionTable = Readonly<Record<string, Option | CodeOption>>;

type ValueOf<Declared extends Option | CodeOption> = v.InferOutput<Declared['kind']['schema']>;

/** The values that were given for a table's options. */
export type Values<Table extends OptionTable> = { [Name in keyof Table]?: ValueOf<Table[Name]> | undefined };

/** The options of a table that have a default, and so always have a value. */
export type Defaulted<Table extends OptionTable> = {
  readonly [Name in keyof Table as Table[Name] extends { default: {} } ? Name : never]: ValueOf<Table[Name]>;
};

/** Returns a table's flags. Each keeps its value in the object that `valuesIn` picks from the command's target. */
export function flagsOf<Target>(table: OptionTable, valuesIn: (target: Target) => object): Flag<Target>[] {
  return Object.entries(table).flatMap(([name, option]) => {
    if (option.names === undefined) return [];
    const { names, takesEmpty, takesMany, kind, placeholder = kind.placeholder } = option;
    return {
      names,
      values: placeholder === undefined ? [] : [placeholder],
      // Only --help and --completion need the text, so a launch does not put it together.
      get help() {
        return helpOf(option);
      },
      takesEmpty,
      takesMany,
      apply: (target, given) => assign(valuesIn(target), name, kind, given),
    };
  });
}

/** Reads what a flag was given into `values[name]`. */
export function assign(values: object, name: string, kind: Kind, { flag, value: text }: Given): void {
  const earlier: unknown = Reflect.get(values, name);
  const later = readValue(kind, text, flag);
  Reflect.set(values, name, earlier !== undefined && kind.merge ? kind.merge(earlier, later, flag) : later);
}

function helpOf({ help, kind, default: fallback }: Option): string | undefined {
  if (help === undefined) return undefined;
  if (kind.choices) return `${help}:${listOf(kind.choices, fallback)}`;
  if (fallback === undefined) return help;
  const shown =
    kind.format?.(fallback) ?? (typeof fallback === 'string' ? fallback : JSON.stringify(fallback));
  // The default goes at the end of the first sentence.
  return help.replace(/(?=\. )|$/, () => ` (${shown})`);
}

/** Choices that all have a note get a line each. Others are listed in a sentence. */
function listOf(choices: Readonly<Record<string, string>>, fallback: unknown): string {
  const notes = Object.entries(choices).map(([word, note]) => [
    word,
    note || (word === fallback ? 'default' : ''),
  ]);
  if (notes.every(([, note]) => note)) return notes.map(([word, note]) => `\n${word}: ${note}`).join('');
  const words = notes.map(([word, note]) => (note ? `${word} (${note})` : word));
  return ` ${words.slice(0, -1).join(', ')} or ${words.at(-1)}`;
}

/** Returns a copy of the values in which each option that was not given has its default, if it has one. */
export function withDefaults<Table extends OptionTable, Partly extends Values<Table>>(
  table: Table,
  values: Partly,
): Partly & Defaulted<Table> {
  const entries = Object.entries(table).map(([name, option]) => [name, values[name] ?? option.default]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Checks options that come from code or from a file, and throws BAD_ARGUMENT. `owner` names what takes them. */
export function checkOptions(table: OptionTable, values: unknown, owner: string): void {
  if (!conforms(plainObject, values)) throw usageError(`${owner} takes an object of options`);
  const unknown = unknownName(values, Object.keys(table));
  if (unknown !== undefined) {
    const guess = nearest(unknown, Object.keys(table));
    throw usageError(`${owner} has no option ${unknown}${guess ? `: did you mean ${guess}?` : ''}`);
  }
  for (const [name, { kind }] of Object.entries(table)) {
    const value: unknown = Reflect.get(values, name);
    const issue = value === undefined ? undefined : v.safeParse(kind.schema, value, FIRST_ISSUE).issues?.[0];
    // To be told that a value "must be an object of strings, not an object" would not help.
    if (issue) throw usageError(describeIssue(name, issue).replace(/, not an (array|object)$/, ''));
  }
}
