// Which shell runs each line of a task list.
import { quote } from '../../../daemon/cli/kinds.ts';
import type { Work } from '../../../lib/jobs/spec/spec.ts';
import { counted } from '../../../lib/jobs/text.ts';
import { splitWords } from '../../agents/shared/shell-words.ts';
import { within } from '../../errors.ts';
import { bashSyntaxIn } from './bash-syntax.ts';
import type { TaskList } from './list.ts';

const DEFAULT_SHELL = ['/bin/sh', '-c', '--'];
/** Without `--norc`, a bash that finds itself below sshd reads ~/.bashrc. */
const BASH = ['bash', '--norc', '-c', '--'];

/** The program of a task list, which gets each line as one more argument. `shell` is the value of `--shell`. */
export function taskProgram(shell: string | undefined): string[] {
  if (shell === undefined) return DEFAULT_SHELL;
  const words = within('--shell', () => splitWords(shell));
  return words.length === 0 || words.at(-1) === '-c' ? words : [...words, '-c'];
}

/**
 * Unless a shell is named, each line that is written for bash runs with bash. That is decided from the line alone,
 * so a task means the same on every host, whichever shell is /bin/sh there.
 */
export function workOf(tasks: TaskList, shell: string | undefined, warn: (message: string) => void): Work {
  if (shell !== undefined) {
    // Shells such as fish and tcsh lack `--`. A space keeps any of them from taking the line for an option.
    return { kind: 'tasks', commands: tasks.map((command) => command?.replace(/^(?=[-+])/, ' ') ?? null) };
  }
  let first: string | undefined;
  let count = 0;
  const commands = tasks.map((command, line) => {
    const piece = command === null ? undefined : bashSyntaxIn(command);
    if (command === null || piece === undefined) return command;
    first ??= `line ${line} has ${quote(piece)}`;
    count++;
    return BASH.concat(command);
  });
  if (first)
    warn(
      `bash runs ${counted(count, 'task')} that /bin/sh may misread (${first}); --shell sets one shell for all`,
    );
  return { kind: 'tasks', commands };
}
