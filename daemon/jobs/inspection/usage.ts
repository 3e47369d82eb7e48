// What ranks are doing, as /proc tells it.

import { setTimeout as sleep } from 'node:timers/promises';
import { INSPECTION_LIMITS } from '../../../lib/jobs/inspection/limits.ts';
import type { ProcessState } from '../../../lib/jobs/inspection/states.ts';
import { readOrEmpty } from '../../system-files.ts';
import { PROCESS_LIMITS } from '../limits.ts';
import type { Family, ProcessTable } from '../supervisor/process-table.ts';

export interface Usage extends Pick<ProcessState, 'state' | 'cpuPercent' | 'memoryBytes'> {
  /** The process that has worked most, which is the program and not a script around it. */
  readonly mainPid: number | undefined;
}

/** A tick of /proc is a hundredth of a second on every Linux. */
const MS_PER_TICK = 10;

/** A rank has the first of these that any of its processes has, and otherwise is `sleeping`. */
const STATES = [
  ['D', 'blocked'],
  ['Tt', 'stopped'],
  ['R', 'running'],
] as const;

/** One for each family, after a short sample. */
export async function sampleUsage(
  table: Pick<ProcessTable, 'find'>,
  families: readonly Family[],
): Promise<Usage[]> {
  // The root is the keeper, which is not the user's.
  const members = table
    .find(families)
    .map((all, index) => all.filter(({ pid }) => pid !== families[index]?.root));
  const before = new Map(members.flat().map(({ pid }) => [pid, statOf(pid)]));
  const startMs = performance.now();
  await sleep(PROCESS_LIMITS.cpuSampleMs);
  const sampleMs = performance.now() - startMs;
  return members.map((processes) => {
    const stats = processes.flatMap(({ pid }) => statOf(pid) ?? []);
    const usedTicks = stats.reduce((sum, { pid, ticks }) => sum + ticks - (before.get(pid)?.ticks ?? 0), 0);
    const cpuPercent = Math.round((100 * usedTicks * MS_PER_TICK) / sampleMs);
    // A state that is seen only once may be a moment's, and would set the rank apart from its like.
    const lasting = stats.flatMap(({ pid, letter }) => (letter === before.get(pid)?.letter ? letter : []));
    if (cpuPercent >= INSPECTION_LIMITS.busyPercent) lasting.push('R');
    const [, state] = STATES.find(([letters]) => lasting.some((letter) => letters.includes(letter))) ?? [];
    return {
      state: state ?? (stats.length > 0 ? 'sleeping' : 'unknown'),
      cpuPercent: stats.length > 0 ? cpuPercent : null,
      memoryBytes: processes.reduce((sum, each) => sum + each.residentBytes(), 0),
      mainPid: stats.toSorted((a, b) => a.ticks - b.ticks).at(-1)?.pid,
    };
  });
}

function statOf(pid: number): { pid: number; letter: string; ticks: number } | undefined {
  const stat = readOrEmpty(`/proc/${pid}/stat`);
  // The command's name comes first, in brackets, and may hold anything.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const [USER, SYSTEM] = [11, 12];
  const [letter] = fields;
  return letter ? { pid, letter, ticks: Number(fields[USER]) + Number(fields[SYSTEM]) } : undefined;
}
