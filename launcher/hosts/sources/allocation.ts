// What the sources for PBS, LSF and Grid Engine have in common.
import { LaunchError } from '../../errors.ts';
import { type HostEntry, parseHost } from '../names.ts';
import { forEachLine, readTextFile } from '../text-file.ts';
import type { JobHostSource } from './source.ts';

export interface Scheduler {
  /** The name of its source and of its agent. */
  readonly name: string;
  /** As people call it. */
  readonly title: string;
  /** Whether `env` is that of a job that has been given hosts. */
  isAllocated(env: NodeJS.ProcessEnv): boolean;
  /** An entry for each mention of a host, with its slots. Throws a LaunchError. */
  hostsIn(env: NodeJS.ProcessEnv): HostEntry[];
}

export function allocationSource(scheduler: Scheduler, precedence: number): JobHostSource {
  const { name, title } = scheduler;
  const read = (env: NodeJS.ProcessEnv): HostEntry[] => {
    try {
      const entries = scheduler.hostsIn(env);
      if (entries.length === 0) throw new LaunchError('it lists no hosts');
      return entries;
    } catch (error) {
      if (!(error instanceof LaunchError)) throw error;
      throw new LaunchError(`the ${title} allocation: ${error.message} (see --ignore-allocation)`);
    }
  };
  return {
    name,
    scope: 'job',
    precedence,
    // Job scripts for these schedulers write their own hostfiles, with other names or counts than the allocation's.
    yieldsToNamedHosts: true,
    read({ ignoreAllocation }, env) {
      if (ignoreAllocation || !scheduler.isAllocated(env)) return undefined;
      return {
        description: `the ${title} allocation's`,
        // Only a job that uses the allocation can fail for it.
        get entries() {
          return read(env);
        },
      };
    },
  };
}

/** Reads a scheduler's file, each line of which begins with a host. `slotsIn` is given the line's other words. */
export function readNodeFile(path: string, slotsIn: (words: string[]) => number = () => 1): HostEntry[] {
  const entries: HostEntry[] = [];
  forEachLine(readTextFile(path, 'node file'), path, (line) => {
    const [name = '', ...words] = line.split(' ');
    entries.push(allocated(name, slotsIn(words)));
  });
  return entries;
}

export function allocated(name: string, slots: number): HostEntry {
  const [host, ...more] = parseHost(name);
  if (host && more.length === 0) return { ...host, slots: host.slots ?? slots };
  throw new LaunchError(`${name} is not one host`);
}
