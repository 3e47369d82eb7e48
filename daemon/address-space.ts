// Node under `ulimit -v`. V8 reserves 512 MiB of addresses, and glibc 64 MiB more for each thread that allocates. Little
// of it is ever used, but it all counts, and Node aborts at the first allocation past the limit.
import { readOrEmpty } from './system-files.ts';

/** Set to 1, it makes all threads share one of glibc's arenas. It counts only if the process starts with it. */
export const ARENAS_VARIABLE = 'MALLOC_ARENA_MAX';

/** What a process of radixrun's needs with one arena, in KiB as `ulimit -v` counts. */
export const LEAST_LIMIT_KIB = 800_000;

/** The arenas and stacks of the threads that Node has yet to use when a command starts. */
const THREADS_KIB = 6 * (64 + 8) * 1024;

/** Undefined if there is no limit, or the system does not tell. */
function limitKiB(): number | undefined {
  const bytes = /^Max address space +(\d+)/m.exec(readOrEmpty('/proc/self/limits'))?.[1];
  return bytes === undefined ? undefined : Math.floor(Number(bytes) / 1024);
}

/** What to add to the environment of a Node that this process starts. */
export function arenasForChild(): Record<string, string> {
  return limitKiB() === undefined ? {} : { [ARENAS_VARIABLE]: '1' };
}

/** Says why this process would abort at some point of a launch, if it would. It is too late to help it then. */
export function addressSpaceProblem(): string | undefined {
  const limit = limitKiB();
  if (limit === undefined || process.env[ARENAS_VARIABLE] === '1') return undefined;
  const usedKiB = Number(/^VmSize:\s+(\d+)/m.exec(readOrEmpty('/proc/self/status'))?.[1] ?? 0);
  if (limit >= usedKiB + THREADS_KIB) return undefined;
  // One more arena may be there by this point of the next run.
  const neededKiB = Math.ceil((usedKiB + THREADS_KIB + 64 * 1024) / 100_000) * 100_000;
  return (
    `ulimit -v is ${limit} KiB, under which Node would abort: raise it to ${neededKiB}, ` +
    `or set ${ARENAS_VARIABLE}=1, with which ${LEAST_LIMIT_KIB} is enough`
  );
}
