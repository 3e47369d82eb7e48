import { availableParallelism, freemem, loadavg, totalmem } from 'node:os';
import type { Cpu, HostReport } from '../../lib/jobs/host-report.ts';
import { readOrEmpty } from '../system-files.ts';

type Read = (path: string) => string;

/** The kernel's notation, such as `0-3,8`. */
export function numbersIn(list: string): number[] {
  return [...list.matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, first, last = first]) =>
    Array.from({ length: Number(last) - Number(first) + 1 }, (_, index) => Number(first) + index),
  );
}

/** For each CPU that has a cache of this level, the first CPU that shares it. */
function cachesOf(ids: readonly number[], level: number, read: Read): Map<number, number> {
  const file = (id: number, index: number, name: string): string =>
    read(`/sys/devices/system/cpu/cpu${id}/cache/index${index}/${name}`);
  const caches = new Map<number, number>();
  // The first level is usually two caches, one for data and one for instructions.
  const index = [level, level - 1, level + 1].find(
    (each) => Number(file(ids[0] ?? 0, each, 'level')) === level,
  );
  for (const id of ids) {
    const sharers =
      index === undefined || caches.has(id) ? [] : numbersIn(file(id, index, 'shared_cpu_list'));
    for (const sharer of sharers) caches.set(sharer, sharers[0] as number);
  }
  return caches;
}

/** The hardware threads that this process may use, from Linux's /proc and /sys. */
export function readCpus(read: Read = readOrEmpty): Cpu[] {
  const allowed = /^Cpus_allowed_list:(.*)/m.exec(read('/proc/self/status'))?.[1] ?? '';
  const online = new Set(numbersIn(read('/sys/devices/system/cpu/online')));
  const numaOf = new Map<number, number>();
  for (const node of numbersIn(read('/sys/devices/system/node/online'))) {
    for (const id of numbersIn(read(`/sys/devices/system/node/node${node}/cpulist`))) numaOf.set(id, node);
  }
  const ids = numbersIn(allowed).filter((id) => online.size === 0 || online.has(id));
  const [l2cacheOf, l3cacheOf] = [2, 3].map((level) => cachesOf(ids, level, read));
  return ids.map((id) => {
    const topology = `/sys/devices/system/cpu/cpu${id}/topology`;
    return {
      id,
      core: numbersIn(read(`${topology}/thread_siblings_list`))[0] ?? id,
      socket: Math.max(0, Number(read(`${topology}/physical_package_id`))),
      numa: numaOf.get(id) ?? 0,
      l2cache: l2cacheOf?.get(id),
      l3cache: l3cacheOf?.get(id),
    };
  });
}

export function describeMachine(): HostReport {
  const cpus = readCpus();
  // A control group may allow less than the machine has.
  const memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return {
    cores: new Set(cpus.map(({ core }) => core)).size || availableParallelism(),
    memoryBytes,
    freeMemoryBytes: Math.min(freemem(), memoryBytes),
    load: loadavg()[0] ?? 0,
    cpus,
  };
}
