// The syntax of a host wherever one is written: `[user@]name[:slots]`, with ranges in the name.

import { quote } from '../../daemon/cli/kinds.ts';
import { isIPv6 } from '../../daemon/transport/addresses.ts';
import { LaunchError, within } from '../errors.ts';
import { LAUNCHER_LIMITS } from '../limits.ts';
import { parseCount } from '../options/values.ts';

/** One mention of a host, on the command line or in a file. */
export interface HostEntry {
  readonly name: string;
  readonly user?: string | undefined;
  readonly port?: number | undefined;
  readonly slots?: number | undefined;
  readonly maxSlots?: number | undefined;
  readonly group?: string | undefined;
  readonly preemptible?: boolean | undefined;
  readonly memoryBytes?: number | undefined;
}

// A leading dash would turn a name into an option of the agent's command.
const NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_.+%-]*$/u;
const USER = /^[\p{L}\p{N}_][\p{L}\p{N}_.$@\\-]*$/u;

/** Parses `a:2,user@b,node[01-04,9]:8`. */
export function parseHostList(list: string): HostEntry[] {
  const entries: HostEntry[] = [];
  for (const word of splitOutsideBrackets(list)) {
    for (const entry of parseHost(word)) entries.push(entry);
    checkEntryCount(entries.length);
  }
  if (entries.length === 0) throw new LaunchError(`${quote(list)} names no host`);
  return entries;
}

/** Parses the value of an option that lists hosts. `flag` names the option in errors. */
export function parseHostOption(flag: string, list: string | readonly string[]): HostEntry[] {
  return within(flag, () => parseHostList(typeof list === 'string' ? list : list.join(',')));
}

/** Parses one word, which a range can turn into many hosts. */
export function parseHost(word: string): HostEntry[] {
  const at = word.lastIndexOf('@');
  const user = at < 0 ? undefined : word.slice(0, at);
  if (user !== undefined && !USER.test(user)) throw new LaunchError(`${quote(user)} is not a user name`);
  const { names, count } = parseNames(word.slice(at + 1));
  const slots = count === undefined ? undefined : parseCount(count, `the slot count in ${quote(word)}`);
  return names.map((name) => ({ name, user, slots }));
}

export function checkEntryCount(count: number): void {
  if (count > LAUNCHER_LIMITS.maxHostEntries) {
    throw new LaunchError(`a list of hosts has at most ${LAUNCHER_LIMITS.maxHostEntries} entries`);
  }
}

function parseNames(text: string): { names: string[]; count: string | undefined } {
  if (text.length > LAUNCHER_LIMITS.maxHostWordLength) {
    throw new LaunchError(`${quote(text)} is longer than ${LAUNCHER_LIMITS.maxHostWordLength} characters`);
  }
  if (isIPv6(text)) return { names: [text], count: undefined };
  const [, address = '', slots] = /^\[([^\]]*:[^\]]*)\](?::(.*))?$/.exec(text) ?? [];
  if (isIPv6(address)) return { names: [address], count: slots };
  const [pattern = '', count, ...more] = text.split(':');
  if (more.length > 0) {
    throw new LaunchError(
      `${quote(text)} is not a host: write name:SLOTS or [IPv6 address]:SLOTS; a port goes in a hostfile, as port=N`,
    );
  }
  const names = expandRanges(pattern);
  if (!names.every((name) => NAME.test(name))) throw new LaunchError(`${quote(pattern)} is not a host name`);
  return { names, count };
}

function splitOutsideBrackets(list: string): string[] {
  return list.match(/(?:\[[^[\]]*\]|[^,\s])+/g) ?? [];
}

/** `r[1-2]n[08-10]` gives r1n08, r1n09, r1n10, r2n08, … Numbers are padded to the width of the first. */
function expandRanges(pattern: string): string[] {
  const { maxHostNameLength } = LAUNCHER_LIMITS;
  let names = [''];
  /** What all names go on with. It is added at the next real range, so each pass at least doubles the names. */
  let common = '';
  let longest = 0;
  for (const [index, part] of pattern.split(/\[([^[\]]*)\]/).entries()) {
    const endings = index % 2 === 0 ? [part] : expandNumbers(part);
    checkEntryCount(names.length * endings.length);
    longest += endings.reduce((most, ending) => Math.max(most, ending.length), 0);
    if (longest > maxHostNameLength)
      throw new LaunchError(`${quote(pattern)} gives a name of more than ${maxHostNameLength} characters`);
    if (endings.length === 1) common += endings[0];
    else {
      const longer: string[] = [];
      for (const name of names) for (const ending of endings) longer.push(name + common + ending);
      names = longer;
      common = '';
    }
  }
  return names.map((name) => name + common);
}

function expandNumbers(ranges: string): string[] {
  const numbers: string[] = [];
  for (const range of ranges.split(',')) {
    const [, first, last = first] = /^\s*(\d{1,15})(?:-(\d{1,15}))?\s*$/.exec(range) ?? [];
    if (first === undefined || Number(last) < Number(first)) {
      throw new LaunchError(`${quote(`[${ranges}]`)} is not a range like [1-8] or [01-16,20]`);
    }
    checkEntryCount(numbers.length + Number(last) - Number(first) + 1);
    for (let n = Number(first); n <= Number(last); n++) numbers.push(String(n).padStart(first.length, '0'));
  }
  return numbers;
}
