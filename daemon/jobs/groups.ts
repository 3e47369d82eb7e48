// Process groups, as the system sees them.

import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

/** Returns whether the group has a process. Signal 0 sends nothing, and only asks that. */
export function signalGroup(group: number, signal: string | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}

/** Zombies do not count: in a container nobody may ever reap them. */
export function groupLives(group: number): boolean {
  if (!signalGroup(group, 0)) return false;
  return process.platform !== 'linux' || membersOf(new Set([group])).length > 0;
}

/** The resident memory of each of these groups that has a process. */
export function residentBytes(groups: ReadonlySet<number>): Map<number, number> {
  const sums = new Map<number, number>();
  const add = (group: number, kibibytes: number): void => {
    if (groups.has(group)) sums.set(group, (sums.get(group) ?? 0) + kibibytes * 1024);
  };
  if (process.platform === 'linux') {
    for (const { pid, group } of membersOf(groups)) {
      add(group, Number(/^VmRSS:\s*(\d+)/m.exec(readOrEmpty(`/proc/${pid}/status`))?.[1] ?? 0));
    }
  } else {
    const table = execFileSync('/bin/ps', ['-A', '-o', 'pgid=', '-o', 'rss='], { encoding: 'utf8' });
    for (const [, group, kibibytes] of table.matchAll(/(\d+) +(\d+)/g)) add(Number(group), Number(kibibytes));
  }
  return sums;
}

function membersOf(groups: ReadonlySet<number>): { pid: string; group: number }[] {
  return readdirSync('/proc').flatMap((pid) => {
    if (!/^\d+$/.test(pid)) return [];
    const stat = readOrEmpty(`/proc/${pid}/stat`);
    // The command's name comes first, in brackets, and may hold anything.
    const [state, , group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 3);
    return state !== 'Z' && groups.has(Number(group)) ? [{ pid, group: Number(group) }] : [];
  });
}

/** For files under /proc and /sys, which come and go. */
export function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return '';
  }
}
