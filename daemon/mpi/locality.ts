// Which parts of the machine a rank runs on, in the form in which PMIx passes that to Open MPI.

import { runsOf } from '../../lib/jobs/text.ts';
import { numbersIn, readCpus } from '../jobs/describe.ts';
import { readOrEmpty } from '../system-files.ts';

/** Socket, NUMA node, the three caches, core and hardware thread. */
const LEVELS = ['SK', 'NM', 'L3', 'L2', 'L1', 'CR', 'HT'] as const;
const CACHE_INDEXES = [0, 1, 2, 3, 4];

/** For each level that the machine has, the number of the object that holds a CPU. */
type Objects = Partial<Record<(typeof LEVELS)[number], number>>;

export class Topology {
  /** By the CPUs that this daemon may use. */
  readonly #objects = new Map<number, Objects>();

  constructor(read = readOrEmpty) {
    for (const { id, core, socket, numa } of readCpus(read)) {
      const objects: Objects = { SK: socket, NM: numa, CR: core, HT: id };
      for (const index of CACHE_INDEXES) {
        const cache = `/sys/devices/system/cpu/cpu${id}/cache/index${index}`;
        const level = LEVELS.find((name) => name === `L${read(`${cache}/level`).trim()}`);
        // Ranks only compare these numbers, so a cache goes by its first CPU.
        if (level) objects[level] ??= numbersIn(read(`${cache}/shared_cpu_list`))[0];
      }
      this.#objects.set(id, objects);
    }
  }

  /**
   * Such as `SK0:NM0:L30:CR2-3`. Open MPI takes two ranks to share a level if their lists for it overlap. So a rank
   * that is not bound gets only the levels that it cannot leave.
   */
  localityOf(cpus: readonly number[]): string {
    const places = cpus.length > 0 ? cpus.map((id) => this.#objects.get(id)) : [...this.#objects.values()];
    return LEVELS.flatMap((level) => {
      const numbers = [...new Set(places.flatMap((objects) => objects?.[level] ?? []))];
      return numbers.length === 1 || (numbers.length > 1 && cpus.length > 0)
        ? level + runsOf(numbers).join()
        : [];
    }).join(':');
  }
}

let own: Topology | undefined;

export function localityOf(cpus: readonly number[]): string {
  own ??= new Topology();
  return own.localityOf(cpus);
}
