import { quote } from '../../daemon/cli/kinds.ts';
import type { HostDirectory } from './identity/directory.ts';
import type { HostEntry } from './names.ts';

/** One word of `--exclude`, or one `^` line of a hostfile. A range makes it stand for many hosts. */
export interface Exclusion {
  readonly word: string;
  readonly hosts: readonly HostEntry[];
}

const SHOWN_WORDS = 8;

/** The names of the known hosts that these exclusions mean. */
export function excludedNames(exclusions: readonly Exclusion[], directory: HostDirectory): Set<string> {
  return new Set(exclusions.flatMap(({ hosts }) => hosts.flatMap((host) => directory.namesOf(host))));
}

/** A misspelt exclusion would leave the job on the very host that it was to avoid. `source` begins the warning. */
export function warningOfUnmatched(
  source: string,
  exclusions: readonly Exclusion[],
  matches: (host: HostEntry) => boolean,
): string | undefined {
  const words = [...new Set(exclusions.filter(({ hosts }) => !hosts.some(matches)).map(({ word }) => word))];
  if (words.length === 0) return undefined;
  const shown = words.slice(0, SHOWN_WORDS).map(quote).join(', ');
  const more = words.length > SHOWN_WORDS ? ` and ${words.length - SHOWN_WORDS} more` : '';
  return `${source} excludes ${shown}${more}, which ${words.length === 1 ? 'matches' : 'match'} none of the hosts`;
}
