import { quote } from '../../daemon/cli/kinds.ts';
import type { CoreRange } from '../../lib/jobs/spec/placement.ts';
import { LaunchError } from '../errors.ts';
import { parseCount } from '../options/values.ts';
import { type HostEntry, parseHost } from './names.ts';
import { forEachLine } from './text-file.ts';

export interface RankfileEntry {
  readonly host: HostEntry;
  readonly cores: readonly CoreRange[] | undefined;
}

/** Lines are `rank R=HOST [slot=CORES]`, in any order. With a host list, HOST may be `+nK`, its Kth. */
export function parseRankfile(
  text: string,
  path: string,
  listed: readonly string[] | undefined,
): RankfileEntry[] {
  const entries = new Map<number, RankfileEntry>();
  forEachLine(text, path, (line) => {
    const [, number, word = '', slot] = /^rank ?([^ =]+)=([^ =]+)(?: slots?=(.+))?$/i.exec(line) ?? [];
    if (number === undefined) throw new LaunchError(`${quote(line)} is not like "rank 0=host slot=0"`);
    const rank = parseCount(number, 'the rank', 0);
    if (entries.has(rank)) throw new LaunchError(`rank ${rank} is placed a second time`);
    const host = parseRankHost(word, listed);
    entries.set(rank, { host, cores: slot === undefined ? undefined : parseCores(slot) });
  });
  if (entries.size === 0) throw new LaunchError(`the rankfile ${path} places no ranks`);
  return Array.from({ length: entries.size }, (_, rank) => {
    const entry = entries.get(rank);
    if (!entry) throw new LaunchError(`the rankfile ${path} has no line for rank ${rank}`);
    return entry;
  });
}

function parseRankHost(word: string, listed: readonly string[] | undefined): HostEntry {
  const [, index] = /^\+n(\d+)$/i.exec(word) ?? [];
  if (index !== undefined) {
    const name = listed?.[Number(index)];
    if (name !== undefined) return { name };
    throw new LaunchError(`${word} needs a list of at least ${Number(index) + 1} hosts`);
  }
  const [host, ...more] = parseHost(word);
  if (host && more.length === 0 && host.slots === undefined) return host;
  throw new LaunchError(`${quote(word)} is not one host`);
}

/** `2`, `0-3,8`, `1:0-2` for cores of socket 1, `1:*` for all of them, and `;` between several of these. */
export function parseCores(text: string): CoreRange[] {
  const wrong = (): LaunchError =>
    new LaunchError(`${quote(text)} is not a list of cores like 2, 0-3 or 1:0-2`);
  const parts = text.replace(/ ?([-,:;]) ?/g, '$1').split(';');
  return parts.flatMap((part) => {
    let socket: number | undefined;
    return part.split(',').map((item) => {
      const match = /^(?:(\d+):)?(?:\*|(\d+)(?:-(\d+))?)$/.exec(item);
      if (!match) throw wrong();
      const [, named, first, last = first] = match;
      if (named !== undefined) socket = Number(named);
      if (Number(last) < Number(first)) throw wrong();
      return { socket, first: Number(first ?? 0), last: last === undefined ? undefined : Number(last) };
    });
  });
}
