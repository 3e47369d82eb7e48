/** Turns the ways of naming hosts into one list with slots. */
import { hostname } from 'node:os';
import { LaunchError, within } from '../errors.ts';
import type { LaunchOptions, ProgramOptions } from '../options/launch-options.ts';
import { parseCount } from '../options/values.ts';
import { readHostfile } from './hostfile.ts';
import { type HostEntry, parseHostList } from './names.ts';
import { readAllocation } from './slurm.ts';
import { isThisMachine } from './this-machine.ts';

/** Without `slots`, a host has one for each core. */
export interface Host extends HostEntry {
  /** Its daemon starts without ssh or Slurm. */
  readonly local: boolean;
}

export interface Pool {
  /** In the order of their first mention. */
  readonly hosts: readonly Host[];
  /** A name for each mention. */
  readonly sequence: readonly string[];
}

type PoolOptions = Pick<LaunchOptions, 'localHosts' | 'exclude' | 'ignoreAllocation' | 'launcher'> & {
  readonly dvmHosts?: readonly HostEntry[] | undefined;
};

/** Where the hosts of all of a job's programs come from. */
export class HostSource {
  readonly launcher: 'ssh' | 'slurm' | 'local';
  /** The hosts that lists and files can only pick from. */
  readonly #given: { readonly entries: readonly HostEntry[]; readonly origin: string } | undefined;
  readonly #excluded: ReadonlySet<string>;
  readonly #excludesThisMachine: boolean;

  constructor(options: PoolOptions, env: NodeJS.ProcessEnv, excludesThisMachine = false) {
    const { localHosts, exclude, ignoreAllocation, launcher } = options;
    this.#excluded = new Set(within('--exclude', () => listed(exclude) ?? []).map(({ name }) => name));
    this.#excludesThisMachine = excludesThisMachine;
    if (options.dvmHosts) {
      if (options.dvmHosts.length === 0)
        throw new LaunchError('the DVM has no host that is up: see radixctl grow');
      this.#given = {
        entries: options.dvmHosts,
        origin: "the DVM's hosts that are up (see radixctl status)",
      };
      this.launcher = 'ssh';
      return;
    }
    if (localHosts !== undefined) {
      this.#given = { entries: localEntries(String(localHosts)), origin: 'those of --local-hosts' };
      this.launcher = 'local';
      return;
    }
    const entries = ignoreAllocation ? undefined : readAllocation(env);
    this.#given = entries && { entries, origin: "the Slurm allocation's (see --ignore-allocation)" };
    this.launcher = launcher ?? (entries ? 'slurm' : 'ssh');
    if (launcher === 'slurm' && !env.SLURM_JOB_ID) {
      throw new LaunchError('--launcher slurm needs an allocation: run inside salloc or sbatch');
    }
  }

  /** Undefined if nothing names any host. Reads the hostfile anew at each call. */
  named({ hosts, hostfile }: ProgramOptions): Pool | undefined {
    let entries = this.#given?.entries;
    let origin = this.#given?.origin;
    if (hostfile !== undefined) {
      const lines = readHostfile(hostfile);
      entries = entries ? pick(entries, lines, `${origin}`) : lines;
      origin = `those of ${hostfile}`;
    }
    const words = within('--host', () => listed(hosts));
    if (words) entries = entries ? pick(entries, words, `${origin}`) : words.map(withSlot);
    return entries && this.poolOf(entries);
  }

  thisMachine(): Pool {
    return this.poolOf([{ name: hostname() }]);
  }

  poolOf(entries: readonly HostEntry[]): Pool {
    const hosts = merge(entries)
      .filter((host) => !this.#excluded.has(host.name) && !(this.#excludesThisMachine && isThisMachine(host)))
      .map((host) => ({
        ...host,
        local: this.launcher === 'ssh' ? isThisMachine(host) : this.launcher === 'local',
      }));
    if (hosts.length === 0) throw new LaunchError('no host is left once the excluded ones are taken out');
    const kept = new Set(hosts.map(({ name }) => name));
    return { hosts, sequence: entries.map(({ name }) => name).filter((name) => kept.has(name)) };
  }
}

function listed(list: string | readonly string[] | undefined): HostEntry[] | undefined {
  return list === undefined ? undefined : parseHostList(typeof list === 'string' ? list : list.join(','));
}

function localEntries(text: string): HostEntry[] {
  const [count = '', ...rest] = text.split(':');
  const slots = rest.length === 0 ? 1 : parseCount(rest.join(':'), 'the slot count of --local-hosts');
  const length = parseCount(count, '--local-hosts');
  return Array.from({ length }, (_, index) => ({ name: `local${index + 1}`, slots }));
}

function withSlot(entry: HostEntry): HostEntry {
  return { ...entry, slots: entry.slots ?? 1 };
}

/** `wanted` gives the order and what it says of each host; `known` gives the rest. */
function pick(known: readonly HostEntry[], wanted: readonly HostEntry[], origin: string): HostEntry[] {
  const byName = new Map(merge(known).map((host) => [host.name, host]));
  const mentions = new Map<string, number>();
  for (const { name } of wanted) mentions.set(name, (mentions.get(name) ?? 0) + 1);
  return wanted.map((entry) => {
    const host = byName.get(entry.name);
    if (!host) throw new LaunchError(`the host ${entry.name} is not among ${origin}`);
    const slots = entry.slots ?? (mentions.get(entry.name) === 1 ? host.slots : 1);
    return { ...host, ...definedOf(entry), slots };
  });
}

/** Adds up the mentions of each host. Among several, one without a count is one slot. */
function merge(entries: readonly HostEntry[]): HostEntry[] {
  const hosts = new Map<string, HostEntry>();
  for (const entry of entries) {
    const before = hosts.get(entry.name);
    hosts.set(entry.name, before ? combine(before, entry) : entry);
  }
  return [...hosts.values()];
}

function combine(before: HostEntry, entry: HostEntry): HostEntry {
  for (const key of ['user', 'port'] as const) {
    if (before[key] !== undefined && entry[key] !== undefined && before[key] !== entry[key]) {
      throw new LaunchError(
        `${entry.name} is given with the ${key}s ${before[key]} and ${entry[key]}: use one, or an ssh alias for each`,
      );
    }
  }
  const slots = (before.slots ?? 1) + (entry.slots ?? 1);
  const caps = [before, entry].flatMap((mention) => mention.maxSlots ?? []);
  return {
    ...before,
    ...definedOf(entry),
    slots,
    maxSlots: caps.length > 0 ? Math.max(slots, ...caps) : undefined,
  };
}

function definedOf(entry: HostEntry): Partial<HostEntry> {
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => value !== undefined));
}
