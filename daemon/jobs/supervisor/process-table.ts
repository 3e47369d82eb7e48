// Finds the processes that belong to a rank, from the outside.

/** A rank and its descendants. */
export interface Family {
  /** Its descendants belong, and so does its session if it leads one. It may have ended. */
  readonly root: number;
  /** A process belongs if its `RADIXRUN_ATTEMPT_DIR` is this path or lies in it. The bytes, as Latin-1. */
  readonly mark: string;
}

export interface ListedProcess {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly session: number;
  residentBytes(): number;
  /** Its `RADIXRUN_ATTEMPT_DIR`, where that can be read. */
  mark(): string | undefined;
}

export interface ProcessTable {
  /** The living processes of each family. */
  find(families: readonly Family[]): ListedProcess[][];
  /** A negative pid is a process group. A process that has ended is no error. */
  signal(pid: number, signal: string | number): void;
  /** Stops them all, and returns their pids, the earliest found first. */
  freeze(families: readonly Family[]): number[];
  destroy(families: readonly Family[]): void;
}

/** The supervisor in Node gets this function as text, so it must refer to nothing outside itself. */
export function processTable(hasProc: boolean): ProcessTable {
  const { readdirSync, readFileSync } = process.getBuiltinModule('node:fs');
  /**
   * Processes that are older than this one, and so no rank's. They are most of a host's, and are not read again for a
   * second, in which no pid comes round.
   */
  let older = { pids: new Set<string>(), untilMs: 0 };

  function read(pid: string, file: string): string {
    try {
      return readFileSync(`/proc/${pid}/${file}`, 'latin1');
    } catch {
      return '';
    }
  }

  /** The command's name comes first, in brackets, and may hold anything. */
  function statOf(pid: string): string[] {
    const stat = read(pid, 'stat');
    return stat.slice(stat.lastIndexOf(')') + 2).split(' ', 20);
  }

  function listFromProc(): ListedProcess[] {
    const [THREADS, START] = [17, 19];
    const ownStart = Number(statOf('self')[START]);
    if (performance.now() > older.untilMs) older = { pids: new Set(), untilMs: performance.now() + 1000 };
    return readdirSync('/proc').flatMap((pid) => {
      const stat = /^\d/.test(pid) && !older.pids.has(pid) ? statOf(pid) : [];
      if (Number(stat[START]) < ownStart) older.pids.add(pid);
      // In a container nobody may ever reap a zombie. One that has other threads still runs.
      if (!(Number(stat[START]) >= ownStart) || (stat[0] === 'Z' && stat[THREADS] === '1')) return [];
      return {
        pid: Number(pid),
        parent: Number(stat[1]),
        group: Number(stat[2]),
        session: Number(stat[3]),
        residentBytes: () => Number(/^VmRSS:\s*(\d+)/m.exec(read(pid, 'status'))?.[1] ?? 0) * 1024,
        mark: () => /\0RADIXRUN_ATTEMPT_DIR=([^\0]*)/.exec(`\0${read(pid, 'environ')}`)?.[1],
      };
    });
  }

  /** Not every ps shows sessions, so the group stands in. */
  function listFromPs(): ListedProcess[] {
    const columns = ['pid', 'ppid', 'pgid', 'rss', 'stat'].flatMap((name) => ['-o', `${name}=`]);
    const { spawnSync } = process.getBuiltinModule('node:child_process');
    const table = spawnSync('/bin/ps', ['-A', ...columns], { encoding: 'utf8' }).stdout ?? '';
    return [...table.matchAll(/^ *(\d+) +(\d+) +(\d+) +(\d+) +[^Z ]/gm)].map(
      ([, pid, parent, group, kib]) => ({
        pid: Number(pid),
        parent: Number(parent),
        group: Number(group),
        session: Number(group),
        residentBytes: () => Number(kib) * 1024,
        mark: () => undefined,
      }),
    );
  }

  function find(families: readonly Family[]): ListedProcess[][] {
    if (families.length === 0) return [];
    const found = families.map((): ListedProcess[] => []);
    const byRoot = new Map(families.map(({ root }, index) => [root, found[index]]));
    const byMark = new Map(families.map(({ mark }, index) => [mark, found[index]]));
    const unclaimed = new Set(hasProc ? listFromProc() : listFromPs());
    const children = new Map<number, ListedProcess[]>();
    for (const each of unclaimed)
      if (!children.get(each.parent)?.push(each)) children.set(each.parent, [each]);
    const claim = (first: ListedProcess, members: ListedProcess[] | undefined): void => {
      if (!members) return;
      const queue = [first];
      for (const next of queue) {
        if (!unclaimed.delete(next)) continue;
        members.push(next);
        queue.push(...(children.get(next.pid) ?? []));
      }
    };
    for (const each of unclaimed) claim(each, byRoot.get(each.pid) ?? byRoot.get(each.session));
    for (const each of unclaimed) {
      for (let path = each.mark(); path; path = path.slice(0, Math.max(0, path.lastIndexOf('/'))))
        claim(each, byMark.get(path));
    }
    return found;
  }

  function signal(pid: number, name: string | number): void {
    try {
      process.kill(pid, name);
    } catch {
      // It has ended, or belongs to another user.
    }
  }

  function freeze(families: readonly Family[]): number[] {
    const frozen = new Set<number>();
    // Until none has forked meanwhile. The rounds are bounded because another user's process cannot be stopped.
    for (let round = 0, before = -1; round < 20 && frozen.size > before; round++) {
      before = frozen.size;
      for (const { pid } of find(families).flat()) {
        signal(pid, 'SIGSTOP');
        frozen.add(pid);
      }
    }
    return [...frozen];
  }

  /** Children go first: the kernel continues a stopped process group that loses its parent. */
  function destroy(families: readonly Family[]): void {
    for (const pid of freeze(families).reverse()) signal(pid, 'SIGKILL');
  }

  return { find, signal, freeze, destroy };
}
