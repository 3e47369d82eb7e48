// The ways of putting hosts in order of preference.
import { randomInt } from 'node:crypto';
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf } from '../../../lib/errors.ts';
import type { HostReport } from '../../../lib/jobs/host-report.ts';
import * as v from '../../../lib/valibot.ts';
import { LaunchError } from '../../errors.ts';
import { parseChoice } from '../../options/values.ts';

export interface HostCandidate {
  readonly name: string;
  /** Undefined means one for each core. */
  readonly slots: number | undefined;
  readonly group: string | undefined;
  readonly preemptible: boolean;
  /** What its daemon says now. Undefined if none runs there, or if the method has no use for it. */
  readonly report: Omit<HostReport, 'cpus'> | undefined;
}

/** Gets the good hosts in the order in which they are listed, and gives those to use, best first. */
export type HostSelector = (
  hosts: readonly HostCandidate[],
) => readonly HostCandidate[] | Promise<readonly HostCandidate[]>;

const METHODS = ['ordered', 'random', 'cycle', 'ranked'] as const;
export type SelectionMethod = (typeof METHODS)[number];

const SELECTOR_MODULE = v.object({ default: v.function() });

export function shuffled<T>(items: readonly T[]): T[] {
  const result: T[] = [];
  for (const item of items) result.splice(randomInt(result.length + 1), 0, item);
  return result;
}

/** The least load for each core first, then the most free memory. A host that has not reported comes last. */
export function ranked(hosts: readonly HostCandidate[]): HostCandidate[] {
  // Load averages are noisy, so those within a tenth of a core count as equal.
  const load = ({ report }: HostCandidate): number =>
    report ? Math.round((10 * report.load) / report.cores) : Number.MAX_SAFE_INTEGER;
  const free = ({ report }: HostCandidate): number => report?.freeMemoryBytes ?? 0;
  return hosts.toSorted((a, b) => load(a) - load(b) || free(b) - free(a));
}

/** Reads `--host-select`: the name of a built-in method, or the path of a module whose default export is a selector. */
export async function loadSelector(given: string | HostSelector): Promise<SelectionMethod | HostSelector> {
  if (typeof given === 'function') return given;
  if (!/\/|\.[cm]?[jt]s$/.test(given)) return parseChoice(given, '--host-select', METHODS);
  let loaded: unknown;
  try {
    // The import of a pipe or a device might never end.
    if (statSync(given, { throwIfNoEntry: false })?.isFile() === false) throw new Error('it is not a file');
    loaded = await import(pathToFileURL(resolve(given)).href);
  } catch (error) {
    throw new LaunchError(`cannot load the host selector ${given}: ${messageOf(error)}`);
  }
  if (v.is(SELECTOR_MODULE, loaded)) return loaded.default as HostSelector;
  throw new LaunchError(`the host selector ${given} must have a function as its default export`);
}

/** Runs a user's selector, checks its answer, and returns the names of the hosts that it picked. */
export async function select(selector: HostSelector, hosts: readonly HostCandidate[]): Promise<string[]> {
  let picked: unknown;
  try {
    picked = await selector([...hosts]);
  } catch (error) {
    throw new LaunchError(`the host selector failed: ${messageOf(error)}`);
  }
  const known = new Set(hosts.map(({ name }) => name));
  const knownName = v.pipe(
    v.string(),
    v.check((name) => known.has(name)),
  );
  const answer = v.safeParse(v.array(v.object({ name: knownName })), picked);
  if (answer.success) return [...new Set(answer.output.map(({ name }) => name))];
  throw new LaunchError('the host selector must return an array of the hosts that it was given');
}
