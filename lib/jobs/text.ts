// How jobs, ranks and failures are put into words for the user.

import type { Failure } from './events.ts';
import { JOB_LIMITS } from './limits.ts';
import type { JobSpec } from './spec/spec.ts';

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** `0-3` and `8`, in order. */
export function runsOf(numbers: readonly number[]): string[] {
  const runs: [number, number][] = [];
  for (const number of numbers.toSorted((a, b) => a - b)) {
    const run = runs.at(-1);
    if (run?.[1] === number - 1) run[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`));
}

/** `rank 3`, or `ranks 0-3, 8`. A list of many runs is cut short. */
export function numbered(noun: string, numbers: readonly number[]): string {
  const runs = runsOf(numbers);
  const shown = runs.slice(0, 12);
  return `${noun}${numbers.length === 1 ? '' : 's'} ${shown.join(', ')}${runs.length > shown.length ? ', …' : ''}`;
}

/** The names with commas between them, or `9 hosts` if they are too many to read. */
export function listed(names: readonly string[], noun: string): string {
  return names.length > 8 ? counted(names.length, noun) : names.join(', ');
}

/** What a job runs, short enough for a list of jobs. */
export function commandOf({ programs, work }: JobSpec): string {
  if (work.kind === 'tasks') return '(task list)';
  return shortened(programs.map(({ argv }) => argv.join(' ')).join(' : '));
}

/** As much of a command line as is kept once its job has ended. */
export function shortened(line: string): string {
  const most = JOB_LIMITS.keptCommandCharacters;
  // Copied, because a slice would keep the whole line in memory.
  return line.length > most ? Buffer.from(`${line.slice(0, most - 1)}…`).toString() : line;
}

export function describeFailure({ exit, host, ranks }: Failure, noun: 'rank' | 'task'): string {
  const who = numbered(noun, ranks);
  const detail = exit.detail === undefined ? '' : `: ${exit.detail}`;
  switch (exit.kind) {
    case 'lost':
      return `${host} was lost${ranks.length > 0 ? ` with ${who}` : ''}${detail}`;
    case 'unstartable':
      return `${who} could not start on ${host}${detail}`;
    case 'time-limit':
      return `${who} on ${host} ran past its time limit`;
    case 'memory-limit':
      return `${who} on ${host} was killed for memory${detail}`;
    case 'hung':
      return `${who}${ranks.length === 1 ? ` on ${host}` : ''} hung${detail}`;
    case 'aborted':
      return `${who} on ${host} aborted the job with status ${exit.status}${detail}`;
    case 'exited':
    case 'stopped':
      return exit.signal === undefined
        ? `${who} on ${host} exited with status ${exit.status}${detail}`
        : `${who} on ${host} was killed by ${exit.signal}${detail}`;
  }
}
