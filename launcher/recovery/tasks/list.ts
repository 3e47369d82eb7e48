import { JOB_LIMITS } from '../../../lib/jobs/limits.ts';
import { LaunchError } from '../../errors.ts';
import { readTextFile } from '../../hosts/text-file.ts';

export interface Task {
  /** Its line in the list, from 1. It runs as the rank of that number. */
  readonly line: number;
  readonly command: string;
  /** How many earlier lines have the same command. This and the command identify the task, even if its line moves. */
  readonly copy: number;
}

export function readTasks(list: string | readonly string[]): Task[] {
  if (typeof list !== 'string') return tasksOf(list, 'tasks');
  return tasksOf(readTextFile(list === '-' ? '/dev/stdin' : list, 'task list').split(/\r\n|\r|\n/), list);
}

function tasksOf(lines: readonly string[], origin: string): Task[] {
  if (lines.length >= JOB_LIMITS.maxRanks) {
    throw new LaunchError(`${origin} has ${JOB_LIMITS.maxRanks} lines or more: split it`);
  }
  const copies = new Map<string, number>();
  return lines.flatMap((text, index) => {
    // This removes a byte order mark too. A space at the end stays, since it may follow a backslash.
    const command = text.trimStart();
    if (command === '' || (command.startsWith('#') && !command.includes('\n'))) return [];
    if (command.includes('\0') || command.includes('\ufffd')) {
      throw new LaunchError(`${origin}:${index + 1}: this line is not UTF-8 text`);
    }
    const copy = copies.get(command) ?? 0;
    copies.set(command, copy + 1);
    return { line: index + 1, command, copy };
  });
}
