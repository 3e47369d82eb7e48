import { JOB_LIMITS } from '../../../lib/jobs/limits.ts';
import { LaunchError } from '../../errors.ts';
import { awaitTextFile } from '../../hosts/text-file.ts';
import { RECOVERY_LIMITS } from '../limits.ts';

/**
 * The command on each line of a list. Lines count from 1, and a task runs as the rank of its line's number. So the
 * first entry is null, as is that of a blank line or a comment.
 */
export type TaskList = (string | null)[];

const QUOTED = /'[^']*'|"(?:[^"\\]|\\[^])*"|\\[^]/g;
/** Control characters, as in a colour code, and spaces that are none to a shell. */
const INVISIBLE = /[^\P{Cc}\t\n\r]|[^\P{Zs} ]|[\u200b\ufeff]/u;

/** `list` is a file's path, `-` for standard input, or the commands themselves. */
export async function readTasks(list: string | readonly string[], signal?: AbortSignal): Promise<TaskList> {
  const { origin, lines } = await readLines(list, hasUnquotedReturn, signal);
  return tasksOf(lines, origin, typeof list === 'string' ? ambiguityOf : () => undefined);
}

/**
 * `origin` names the list in errors. `endsLinesInReturn` is asked about a text without any LF, in which a CR may
 * also be part of the only line.
 */
export async function readLines(
  list: string | readonly string[],
  endsLinesInReturn: (text: string) => boolean,
  signal?: AbortSignal,
): Promise<{ origin: string; lines: readonly string[] }> {
  const read = (path: string): Promise<string> =>
    awaitTextFile(path === '-' ? '/dev/stdin' : path, 'task list', RECOVERY_LIMITS.maxTaskListBytes, signal);
  const origin = typeof list === 'string' ? list : 'tasks';
  const lines = typeof list === 'string' ? linesOf(await read(list), endsLinesInReturn) : list;
  if (lines.length > JOB_LIMITS.maxRanks)
    throw new LaunchError(`${origin} has more than ${JOB_LIMITS.maxRanks} lines: split it`);
  return { origin, lines };
}

/** A warning about the first line that looks other than a shell reads it, as one pasted from a web page may. */
export function invisibleIn(tasks: TaskList): string | undefined {
  for (const [line, command] of tasks.entries()) {
    if (command === null || !INVISIBLE.test(command)) continue;
    const code = INVISIBLE.exec(command.replace(QUOTED, ''))?.[0].charCodeAt(0).toString(16).toUpperCase();
    if (code)
      return `task ${line} has the invisible character U+${code.padStart(4, '0')} outside quotes, which a shell takes for part of a word`;
  }
  return undefined;
}

/** Lines end in LF or CR LF. They end in CR only in a file that has no LF. Stops once there are too many. */
function linesOf(text: string, endsLinesInReturn: (text: string) => boolean): string[] {
  const ending = !text.includes('\n') && endsLinesInReturn(text) ? '\r' : '\n';
  const lines = text.split(ending, JOB_LIMITS.maxRanks + 2);
  if (lines.at(-1) === '') lines.pop();
  return lines.map((line) => {
    let end = line.length;
    while (line[end - 1] === '\r') end--;
    return line.slice(0, end);
  });
}

function hasUnquotedReturn(text: string): boolean {
  if (!text.includes('\r')) return false;
  const isOneCommand = text.length <= RECOVERY_LIMITS.maxTaskBytes && !text.trimStart().startsWith('#');
  return !isOneCommand || text.replace(QUOTED, '').includes('\r');
}

/** What makes it unclear where the command on a line of a file ends. */
function ambiguityOf(line: string): string | undefined {
  if (hasUnquotedReturn(line))
    return 'a carriage return stands inside this line: end all lines alike, or put it in quotes';
  if (line.endsWith('\\') && /^[^#]*\\$/.test(line.replace(QUOTED, '').replace(/(?<=\S)#/g, '')))
    return 'this line ends in a backslash, but a task cannot go on in the next line: join the two';
  return undefined;
}

function tasksOf(
  lines: readonly string[],
  origin: string,
  mistakeIn: (line: string) => string | undefined,
): TaskList {
  const tasks: TaskList = [null];
  for (const line of lines) {
    // This removes a byte order mark too. A space at the end stays, since it may follow a backslash.
    const command = line.trimStart();
    const isSkipped = command === '' || (command.startsWith('#') && !command.includes('\n'));
    const mistake = (isSkipped ? undefined : obstacleIn(command)) ?? mistakeIn(command);
    if (mistake) throw new LaunchError(`${origin}:${tasks.length}: ${mistake}`);
    tasks.push(isSkipped ? null : command);
  }
  return tasks;
}

/** What keeps a command from being passed to a shell. */
export function obstacleIn(command: string): string | undefined {
  const { maxTaskBytes } = RECOVERY_LIMITS;
  if (command.includes('\0') || command.includes('\ufffd')) return 'this line is not UTF-8 text';
  if (Buffer.byteLength(command) <= maxTaskBytes) return undefined;
  return `this line is longer than ${maxTaskBytes} bytes: put the command in a script`;
}
