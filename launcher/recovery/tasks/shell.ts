// Which shell runs each line of a task list.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { quote } from '../../../daemon/cli/kinds.ts';
import { taskWork } from '../../../daemon/jobs/task-commands.ts';
import type { TaskCommand, Work } from '../../../lib/jobs/spec/spec.ts';
import { counted } from '../../../lib/jobs/text.ts';
import { splitWords } from '../../agents/shared/shell-words.ts';
import { within } from '../../errors.ts';
import { bashSyntaxIn } from './bash-syntax.ts';
import type { TaskList } from './list.ts';

const DEFAULT_SHELL = ['/bin/sh', '-c', '--'];
/** Without `--norc`, a bash that finds itself below sshd reads ~/.bashrc. */
const BASH = ['bash', '--norc', '-c', '--'];
/** Looking through a million lines takes seconds, and signals must be handled meanwhile. */
const LINES_PER_TURN = 10_000;

export interface ShellChoice {
  /** The value of `--shell`. */
  readonly shell?: string | undefined;
  readonly warn: (message: string) => void;
  readonly signal?: AbortSignal;
}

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
export async function workOf(tasks: TaskList, { shell, warn, signal }: ShellChoice): Promise<Work> {
  if (shell !== undefined) {
    // Shells such as fish and tcsh lack `--`. A space keeps any of them from taking the line for an option.
    return taskWork(tasks.map((command) => command?.replace(/^(?=[-+])/, ' ') ?? null));
  }
  let first: string | undefined;
  let count = 0;
  const commands: (TaskCommand | null)[] = [...tasks];
  for (const [line, command] of tasks.entries()) {
    if (line % LINES_PER_TURN === LINES_PER_TURN - 1) await nextTurn().then(() => signal?.throwIfAborted());
    const piece = command && bashSyntaxIn(command);
    if (!piece) continue;
    first ??= `line ${line} has ${quote(piece)}`;
    count++;
    commands[line] = BASH.concat(command);
  }
  if (first)
    warn(
      `bash runs ${counted(count, 'task')} that /bin/sh may misread (${first}); --shell sets one shell for all`,
    );
  return taskWork(commands);
}
