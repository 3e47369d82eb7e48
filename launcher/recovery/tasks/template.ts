// The command template of a sweep, whose placeholders are GNU parallel's.
import { posix } from 'node:path';
import { quote } from '../../../daemon/cli/kinds.ts';
import { counted } from '../../../lib/jobs/text.ts';
import { quoteWord } from '../../agents/shared/shell-words.ts';
import { LaunchError } from '../../errors.ts';
import type { LaunchOptions } from '../../options/launch-options.ts';
import { taskProgram } from './shell.ts';

/** Makes the shell command of one line. Throws a LaunchError if the line does not fit the template. */
export type Template = (line: Line) => string;

export interface Line {
  readonly number: number;
  readonly text: string;
  /** Undefined unless lines are split. */
  readonly columns: readonly string[] | undefined;
}

/** The shell word that a placeholder stands for. */
type Value = (line: Line) => string;

/** `{1}` is one only where lines are split, because `a{1}` is a regular expression too. `${#}` is the shell's. */
const OF_LINES = /(?<!\$)(\{(?:[#%]|\.|\/[/.]?)?\})/;
const OF_COLUMNS = /(?<!\$)(\{(?:[#%]|(?:[1-9]\d*)?(?:\.|\/[/.]?)?)\})/;

const withoutExtension = (path: string): string => path.replace(/\.[^/.]*$/, '');
const lastPart = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

const MODIFIERS: Readonly<Record<string, (path: string) => string>> = {
  '.': withoutExtension,
  '/': lastPart,
  '//': (path) => posix.dirname(path),
  '/.': (path) => withoutExtension(lastPart(path)),
};

const POSIX_SHELL = /(?:^|\/)(?:ba|da|a|k|mk|z)?sh$/;
const OPERATOR = /^(?:[;&|<]|&&|\|\||[\d&]?>>?|2>&1)$/;
const HERE_DOCUMENT = /(?<!<)<<(?!<)[^\n]*\n/;
/** Inside bash's `[[ ]]`, the words on both sides of such an operator are arithmetic expressions. */
const COMPARISON_BEFORE = /\[\[(?:(?!\]\]).)*\s-(?:eq|ne|[lg][te])\s+["']?$/s;
const COMPARISON_AFTER = /^["']?\s+-(?:eq|ne|[lg][te])\s[^[]*\]\]/;
const NO_PLACEHOLDER =
  '--tasks takes no program, unless it has a placeholder such as {} for the values on each line';
const ONE_WORD = "give the whole command as one word, as in 'sort {} > {.}.out'";

/** The command that was given beside a task list, which makes that a sweep. */
export function templateWordsOf({ command, programs }: LaunchOptions): readonly string[] | undefined {
  return [...(programs ?? []), { command }].find((each) => each.command?.length)?.command;
}

/** Throws a LaunchError for what is wrong with a sweep, whatever its lines are. */
export function checkSweep(options: LaunchOptions): void {
  const { tasks, programs = [], shell, columnSeparator } = options;
  const words = tasks === undefined ? undefined : templateWordsOf(options);
  if (!words) {
    if (columnSeparator === undefined) return;
    throw new LaunchError('--colsep needs --tasks, and a command with placeholders such as {1}');
  }
  templateOf(words, taskProgram(shell), columnSeparator !== undefined);
  if (programs.length > 1) throw new LaunchError('a sweep has one program, so no word of it can be ":"');
  if ([options, ...programs].some(({ preloadBinary }) => preloadBinary))
    throw new LaunchError(
      "a shell starts a sweep's program: send it with --preload-files, and run it as ./NAME",
    );
}

/** `shell` is the program that gets the commands. Throws a LaunchError if a value could not stay text. */
export function templateOf(
  words: readonly string[],
  shell: readonly string[],
  hasColumns: boolean,
): Template {
  const placeholder = hasColumns ? OF_COLUMNS : OF_LINES;
  if (!words.some((word) => placeholder.test(word))) {
    throw new LaunchError(
      words.some((word) => OF_COLUMNS.test(word))
        ? 'a placeholder such as {1} needs --colsep, which splits the lines'
        : NO_PLACEHOLDER,
    );
  }
  if (!shell.some((word) => POSIX_SHELL.test(word)))
    throw new LaunchError(
      'a sweep quotes its values for sh, bash, dash, ksh or zsh: give one of those to --shell',
    );
  return words.length === 1 ? scriptOf(words[0]!, placeholder) : programOf(words, placeholder);
}

/** A program and its arguments. Each word stays one argument. */
function programOf(words: readonly string[], placeholder: RegExp): Template {
  for (const [index, word] of words.entries()) {
    if (OPERATOR.test(word))
      throw new LaunchError(`${quote(word)} would be an argument of the program: ${ONE_WORD}`);
    const isScript =
      /^-[a-z]*c$/.test(words[index - 1] ?? '') && words.some((each) => POSIX_SHELL.test(each));
    if (isScript && placeholder.test(word))
      throw new LaunchError(
        `a shell would run the values in ${quote(word)} as code: leave it out, and ${ONE_WORD}`,
      );
  }
  // The `echo` that is built into dash would turn a value's backslashes into control characters.
  const pieces = (words[0] === 'echo' ? ['env', ...words] : words).map((word) =>
    word.split(placeholder).map((piece, index): Value => {
      if (index % 2 === 1) return valueOf(piece);
      const quoted = piece === '' && word !== '' ? '' : quoteWord(piece);
      return () => quoted;
    }),
  );
  return (line) => pieces.map((word) => word.map((piece) => piece(line)).join('')).join(' ');
}

/**
 * A line of shell. The values are assigned to variables in front of it, and it only refers to those. So the shell
 * never reads a value as code, even where a placeholder's quotes are misjudged.
 */
function scriptOf(text: string, placeholder: RegExp): Template {
  if (HERE_DOCUMENT.test(text))
    throw new LaunchError('the command of a sweep cannot have a here-document: put it in a script');
  const variables = new Map<string, { readonly name: string; value: Value }>();
  const nesting = new Nesting();
  const pieces = text.split(placeholder).map((piece, index, all) => {
    if (index % 2 === 0) return nesting.pass(piece);
    if (nesting.isEscaping) return piece;
    const variable = variables.get(piece) ?? { name: `_v${variables.size + 1}`, value: valueOf(piece) };
    variables.set(piece, variable);
    const isCompared =
      COMPARISON_BEFORE.test(all.slice(0, index).join('')) ||
      COMPARISON_AFTER.test(all.slice(index + 1).join(''));
    if ((nesting.isArithmetic || isCompared) && piece !== '{%}') variable.value = wholeNumber(valueOf(piece));
    return nesting.referenceTo(variable.name);
  });
  if (variables.size === 0) throw new LaunchError(NO_PLACEHOLDER);
  const script = pieces.join('');
  const assigned = [...variables.values()];
  return (line) => `${assigned.map(({ name, value }) => `${name}=${value(line)}`).join(' ')}; ${script}`;
}

/** Follows the quotes and brackets of a line of shell. */
class Nesting {
  /** What has been opened and not closed, the innermost last. */
  readonly #open: string[] = [];
  #isEscaping = false;

  /** Whether the last text ended in a backslash outside quotes, which makes plain text of a placeholder. */
  get isEscaping(): boolean {
    return this.#isEscaping;
  }

  get isArithmetic(): boolean {
    return this.#open.findLast((opener) => opener !== '(') === '$((';
  }

  /** Moves past the text, and returns it. */
  pass(text: string): string {
    const open = this.#open;
    const tokens = /\$\(\(?|\(\((?= )|\$'|[\\'"`()]/g;
    for (let token: string | undefined; (token = tokens.exec(text)?.[0]); ) {
      const inner = open.at(-1);
      if (inner?.endsWith("'") ? token.endsWith("'") : token === inner && '"`'.includes(token)) open.pop();
      else if (inner === "'") continue;
      else if (token === '\\') tokens.lastIndex++;
      else if (inner === "$'") continue;
      else if (token === '$((') open.push(token, '(');
      else if (token === '$(' || token === '`') open.push(token);
      else if (inner === '"') continue;
      else if (token === '((') open.push(...(this.isArithmetic ? ['(', '('] : ['$((', '(']));
      else if (token !== ')') open.push(token);
      else if (inner?.endsWith('(')) open.pop();
    }
    const endsInBackslash = /(?<!\\)(?:\\\\)*\\$/.test(text) && open.at(-1) !== "'";
    this.#isEscaping = endsInBackslash && open.at(-1) !== '"' && open.at(-1) !== "$'";
    // Inside quotes it is plain text itself, and must not take the first character of the reference.
    return endsInBackslash && !this.#isEscaping ? `${text}\\` : text;
  }

  /** Gives the variable's text as part of one word. */
  referenceTo(name: string): string {
    const inner = this.#open.at(-1);
    if (inner === '"' || this.isArithmetic) return `\${${name}}`;
    // Single quotes, and bash's `$'`, are closed for the reference and then opened again.
    return inner?.endsWith("'") ? `'"\${${name}}"${inner}` : `"\${${name}}"`;
  }
}

function valueOf(placeholder: string): Value {
  if (placeholder === '{#}') return ({ number }) => `${number}`;
  if (placeholder === '{%}') return () => '$((RADIXRUN_LOCAL_RANK + 1))';
  const [, column, modifier = ''] = /^\{(\d*)(.*)\}$/.exec(placeholder) ?? [];
  const modify = MODIFIERS[modifier] ?? String;
  return ({ text, columns = [] }) => {
    const value = column ? columns[Number(column) - 1] : text;
    if (value === undefined)
      throw new LaunchError(`this line has ${counted(columns.length, 'column')}, too few for ${placeholder}`);
    return quoteWord(modify(value));
  };
}

/** bash runs the commands that it finds in a variable of an arithmetic expression. */
function wholeNumber(value: Value): Value {
  return (line) => {
    const word = value(line);
    if (/^[-+]?\d+$/.test(word)) return word;
    throw new LaunchError(`the command calculates with ${quote(word)}, which is not a whole number`);
  };
}
