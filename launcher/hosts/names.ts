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
  readonly gpus?: number | undefined;
}

/** Things that have been checked and counted, and are written out only on demand. */
export interface Counted<T> {
  readonly count: number;
  writeOut(): T[];
}

// A leading dash would turn a name into an option of the agent's command. The patterns for all of Unicode take
// milliseconds to compile, so those for ASCII go first.
function isName(text: string): boolean {
  return /^\w[\w.+%-]*$/.test(text) || /^[\p{L}\p{N}_][\p{L}\p{N}_.+%-]*$/u.test(text);
}

function isUser(text: string): boolean {
  return /^\w[\w.$@\\-]*$/.test(text) || /^[\p{L}\p{N}_][\p{L}\p{N}_.$@\\-]*$/u.test(text);
}

export function parseUser(text: string): string {
  if (isUser(text)) return text;
  throw new LaunchError(`${quote(text)} is not a user name`);
}

/** Parses `a:2,user@b,node[01-04,9]:8`. */
export function parseHostList(list: string): HostEntry[] {
  const entries: HostEntry[] = [];
  for (const word of splitHostList(list)) {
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
  return parseHostPattern(word).writeOut();
}

/** As `parseHost`, but it costs the same however large the word's ranges are. */
export function parseHostPattern(word: string): Counted<HostEntry> & Pick<HostEntry, 'slots'> {
  const at = word.lastIndexOf('@');
  const user = at < 0 ? undefined : parseUser(word.slice(0, at));
  const { names, count } = parseNames(word.slice(at + 1));
  const slots = count === undefined ? undefined : parseCount(count, `the slot count in ${quote(word)}`);
  return {
    count: names.count,
    slots,
    writeOut: () => names.writeOut().map((name) => ({ name, user, slots })),
  };
}

export function checkEntryCount(count: number): void {
  if (count > LAUNCHER_LIMITS.maxHostEntries) {
    throw new LaunchError(`a list of hosts has at most ${LAUNCHER_LIMITS.maxHostEntries} entries`);
  }
}

function parseNames(text: string): { names: Counted<string>; count: string | undefined } {
  if (text.length > LAUNCHER_LIMITS.maxHostWordLength) {
    throw new LaunchError(`${quote(text)} is longer than ${LAUNCHER_LIMITS.maxHostWordLength} characters`);
  }
  if (isIPv6(text)) return { names: only(text), count: undefined };
  const [, address = '', slots] = /^\[([^\]]*:[^\]]*)\](?::(.*))?$/.exec(text) ?? [];
  if (isIPv6(address)) return { names: only(address), count: slots };
  const [pattern = '', count, ...more] = text.split(':');
  if (more.length > 0) {
    throw new LaunchError(
      `${quote(text)} is not a host: write name:SLOTS or [IPv6 address]:SLOTS; a port goes in a hostfile, as port=N`,
    );
  }
  return { names: parseRanges(pattern), count };
}

/** A comma inside a range separates nothing. */
export function splitHostList(list: string): string[] {
  return list.match(/(?:\[[^[\]]*\]|[^,\s])+/g) ?? [];
}

/** `r[1-2]n[08-10]` gives r1n08, r1n09, r1n10, r2n08, … Numbers are padded to the width of the first. */
function parseRanges(pattern: string): Counted<string> {
  const { maxHostNameLength } = LAUNCHER_LIMITS;
  const parts = pattern
    .split(/\[([^[\]]*)\]/)
    .map((part, index) => (index % 2 === 0 ? { ...only(part), longest: part } : parseNumbers(part)));
  const count = parts.reduce((product, part) => product * part.count, 1);
  checkEntryCount(count);
  // The names differ only in digits, so one stands for all.
  const longest = parts.map((part) => part.longest).join('');
  if (!isName(longest)) throw new LaunchError(`${quote(pattern)} is not a host name`);
  if (longest.length > maxHostNameLength)
    throw new LaunchError(`${quote(pattern)} gives a name of more than ${maxHostNameLength} characters`);
  return { count, writeOut: () => combinations(parts) };
}

function combinations(parts: readonly Counted<string>[]): string[] {
  let names = [''];
  /** What all names go on with. It is added at the next real range, so each pass at least doubles the names. */
  let common = '';
  for (const part of parts) {
    const endings = part.writeOut();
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

function parseNumbers(text: string): Counted<string> & { readonly longest: string } {
  const ranges = text.split(',').map((range) => {
    const [, first, last = first] = /^\s*(\d{1,15})(?:-(\d{1,15}))?\s*$/.exec(range) ?? [];
    if (first === undefined || Number(last) < Number(first)) {
      throw new LaunchError(`${quote(`[${text}]`)} is not a range like [1-8] or [01-16,20]`);
    }
    const at = (index: number): string => String(Number(first) + index).padStart(first.length, '0');
    return { length: Number(last) - Number(first) + 1, at };
  });
  return {
    count: ranges.reduce((sum, { length }) => sum + length, 0),
    longest: ranges.map(({ length, at }) => at(length - 1)).reduce((a, b) => (b.length > a.length ? b : a)),
    writeOut: () => ranges.flatMap(({ length, at }) => Array.from({ length }, (_, index) => at(index))),
  };
}

function only(text: string): Counted<string> {
  return { count: 1, writeOut: () => [text] };
}
