// A sweep is a task list whose lines are values, which a template turns into commands.
import { quote } from '../../../daemon/cli/kinds.ts';
import { counted } from '../../../lib/jobs/text.ts';
import { LaunchError, within } from '../../errors.ts';
import type { LaunchOptions } from '../../options/launch-options.ts';
import { RECOVERY_LIMITS } from '../limits.ts';
import { obstacleIn, readLines, type TaskList } from './list.ts';
import { taskProgram } from './shell.ts';
import { templateOf } from './template.ts';

export interface Sweep {
  readonly tasks: TaskList;
  /** The line that each task was made from. */
  readonly lines: TaskList;
  readonly warning: string | undefined;
}

export async function readSweep(
  list: string | readonly string[],
  words: readonly string[],
  { shell, columnSeparator }: Pick<LaunchOptions, 'shell' | 'columnSeparator'>,
  signal?: AbortSignal,
): Promise<Sweep> {
  const separator = columnSeparator === undefined ? undefined : separatorOf(columnSeparator);
  const split = separator && splitterOf(separator);
  const template = templateOf(words, taskProgram(shell), split !== undefined);
  const { origin, lines } = await readLines(list, (text) => text.includes('\r'), signal);
  let bytes = 0;
  const commandOf = (text: string, number: number): string => {
    if (typeof list === 'string' && text.includes('\r'))
      throw new LaunchError('a carriage return stands inside this line: end all lines alike');
    const command = passable(template({ number, text: passable(text), columns: split?.(text) }));
    bytes += Buffer.byteLength(command);
    if (bytes > RECOVERY_LIMITS.maxTaskListBytes)
      throw new LaunchError(
        `the commands up to here are longer than ${RECOVERY_LIMITS.maxTaskListBytes} bytes: put the template in a script`,
      );
    return command;
  };
  // A spreadsheet saves an empty row as its separators.
  const isBlank = (line: string): boolean => (separator ? line.replace(separator, '') : line).trim() === '';
  // Files that were joined with `cat` have a byte order mark in the middle.
  const values = [null, ...lines.map((line) => (isBlank(line) ? null : line.replace(/^\ufeff/, '')))];
  const tasks = values.map(
    (text, number) => text && within(`${origin}:${number}`, () => commandOf(text, number)),
  );
  return { tasks, lines: values, warning: split || typeof list !== 'string' ? undefined : paddingIn(values) };
}

/** A file's name may end in a blank, so that stays. More often it was typed by mistake, and cannot be seen. */
function paddingIn(values: TaskList): string | undefined {
  const line = values.findIndex((text) => text !== null && text !== text.trimEnd());
  return line < 0 ? undefined : `line ${line} ends in a blank, which is passed on as part of its value`;
}

function passable(text: string): string {
  const obstacle = obstacleIn(text);
  if (obstacle) throw new LaunchError(obstacle);
  return text;
}

/** A line whose columns may not be the ones that its writer meant is refused, since it would run with wrong values. */
function splitterOf(separator: RegExp): (line: string) => string[] {
  let width: number | undefined;
  return (line) => {
    // An empty first or last column counts, but blanks around the line make none.
    const columns = line
      .replace(/^ +|(?<! ) +$/g, '')
      .replace(separator, '\0')
      .split('\0')
      .map((column) => column.trim());
    if (columns.some((column) => column.startsWith('"')))
      throw new LaunchError(
        'a column begins with a quote, but --colsep does not read CSV: use tabs, and no quotes',
      );
    width ??= columns.length;
    if (columns.length !== width)
      throw new LaunchError(`this line has ${counted(columns.length, 'column')}, but the first has ${width}`);
    return columns;
  };
}

function separatorOf(source: string): RegExp {
  try {
    const separator = new RegExp(source, 'g');
    if (!separator.test('')) return separator;
  } catch {
    // It is refused below.
  }
  throw new LaunchError(
    `--colsep must be a regular expression that matches some text, like ',', '\\t' or '\\|', not ${quote(source)}`,
  );
}
